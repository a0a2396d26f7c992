import os
import random
import subprocess
import sys

import pytest
from index.index_builder import get_highlights, make_url, write_index
from support.site import make_page

from index_store import open_index

FILLER = "Some plain words fill this line. " * 40


def get_only_hit(index, query):
    [hit] = index.search(query)
    return hit


def test_the_snippet_is_the_passage_with_most_of_the_words(build_index):
    index = build_index({"1": f"A lone otter. {FILLER}Otters build dams here. {FILLER}A dam."})
    hit = get_only_hit(index, "otter dam")
    assert hit.snippet.startswith("Otters build dams here.")
    assert hit.snippet.endswith("…")
    assert get_highlights(hit) == ["Otters", "dams"]


def test_a_phrase_is_shown_whole_with_its_stop_words(build_index):
    index = build_index({"1": f"America has a bank. {FILLER}See the Bank of America. {FILLER}"})
    assert get_highlights(get_only_hit(index, '"bank of america"')) == ["Bank", "of", "America"]


def test_snippet_shows_the_literal_match(build_index):
    index = build_index({"1": f"Select one, select two. {FILLER}Avoid SELECT * here. {FILLER}"})
    assert get_only_hit(index, "SELECT *").snippet.startswith("Avoid SELECT * here.")


@pytest.mark.parametrize(
    ("text", "query", "marks"),
    [
        ("Déjà vu au Café.", "cafe", ["Café"]),
        ("Call getElementById now", "element", ["Element"]),
        ("Replication and replicas", "repl*", ["Replication", "replicas"]),
        ("ﬁrst…second…third", "second", ["second"]),
        ("首先，我们使用数据库，然后查询。", "数据库", ["数据库"]),
        ("很长的句子，" * 300 + "使用数据库。" + "很长的句子，" * 300, "数据库", ["数据库"]),
        ("น้ำดื่มและฐานข้อมูลใหม่", "ฐานข้อมูล", ["ฐานข้อมูล"]),
    ],
    ids=range(7),
)
def test_only_the_matched_words_are_marked(build_index, text, query, marks):
    assert (
        get_highlights(get_only_hit(build_index({"1": f"{FILLER}{text} {FILLER}"}), query)) == marks
    )


@pytest.mark.parametrize("field", ["description", "alt"])
def test_a_match_outside_the_main_text_is_shown(build_index, field):
    hit = get_only_hit(build_index({"1": {"text": FILLER, field: "A rare otter"}}), "otter")
    assert (hit.snippet, hit.section) == ("A rare otter", None)


def test_boilerplate_is_shown_only_for_a_page_without_other_text(build_index):
    index = build_index(
        {"1": {"text": "Main", "boilerplate": "otter"}, "2": {"boilerplate": "otter"}}
    )
    assert sorted(hit.snippet for hit in index.search("otter")) == ["Main", "otter"]


def test_a_match_in_the_title_alone_shows_the_start_of_the_page(build_index):
    hit = get_only_hit(build_index({"1": {"title": "Otters", "text": f"First. {FILLER}"}}), "otter")
    assert hit.snippet.startswith("First. Some")
    assert hit.marks == []


def test_a_hit_links_to_the_section_that_holds_the_match(serve, sitesift):
    body = (
        f'An opening about herons. <h2 id="food">Food</h2> <p>{FILLER} They eat crabs.</p> '
        f'<h2 id="winter dens">Dens</h2> <p>Dug in banks.</p> <h2>Unnamed</h2> <p>Beavers.</p>'
    )
    site = serve({"/": make_page("Otters", body)})
    sitesift("crawl", site.url())
    index = open_index(sitesift.index)
    assert get_only_hit(index, "crab").section == ("Food", site.url("/#food"))
    assert get_only_hit(index, "dens").section == ("Dens", site.url("/#winter%20dens"))
    assert get_only_hit(index, "heron").section is None
    assert get_only_hit(index, "beaver").section is None
    hit = get_only_hit(index, "dens beavers")
    assert hit.snippet == "Dens Dug in banks. Unnamed Beavers."
    assert get_highlights(hit) == ["Dens", "Beavers"]


def test_highlight_and_section_are_correct_at_any_offset(tmp_path):
    rng = random.Random(0)
    noise = ["plain", "naïve", "end.", "a\n\nb", "os.path.join", "句子，很长", "x" * 90, "—", "ﬁ…"]
    pages, sections = {}, {}
    for number in range(200):
        parts = [rng.choices(noise, k=rng.choice([0, 3, 40, 200])) for _ in range(4)]
        expected_name = rng.randrange(4)
        parts[expected_name].insert(rng.randint(0, len(parts[expected_name])), "Otters")
        pages[str(number)] = {
            "text": " \f ".join(map(" ".join, parts)),
            "sections": "s1\tOne\ns2\tTwo\ns3\tThree",
        }
        sections[make_url(str(number))] = (
            expected_name and f"{make_url(str(number))}#s{expected_name}"
        )
    hits = write_index(tmp_path / "index", pages).search("otter", limit=200)
    assert {hit.url: hit.section.url if hit.section else 0 for hit in hits} == sections
    for hit in hits:
        assert get_highlights(hit) == ["Otters"]
        assert hit.snippet == " ".join(hit.snippet.split())
        assert len(hit.snippet) < 230


def test_a_snippet_is_the_same_in_every_process(build_index, index_directory):
    rng, words = random.Random(3), [f"{a}{b}x" for a in "bcdfg" for b in "aeiou"]
    build_index({f"{n}": " ".join(rng.choices(words[n % 20 :], k=300)) for n in range(60)})
    queries = [" ".join(rng.sample(words, 5)) for _ in range(30)]
    code = "import sys, index_store as s; index = s.open_index(sys.argv[1]); "
    code += "print([hit.snippet for query in sys.argv[2:] for hit in index.search(query)])"
    command = [sys.executable, "-c", code, index_directory, *queries]
    first, second = (
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"
    )
    assert first == second and len(first) > 30 * 10 * 100


def test_snippet_never_truncates_a_phrase_match(build_index):
    rng, phrase = random.Random(5), "the changes implemented afterwards"

    def words():
        sample = rng.choices(["changes", "so", "unrelated"], [1, 9, 9], k=rng.randrange(90))
        return " ".join(sample)

    index = build_index({f"{number}": f"{words()} {phrase} {words()}" for number in range(200)})
    assert sum(phrase in hit.snippet for hit in index.search(f'"{phrase}"', 200)) == 200


def test_name_with_a_colon_matches_literally(build_index):
    index = build_index(
        {"1": "Lists map to lists, map or not.", "2": f"{FILLER}Call lists:map here."}
    )
    assert index.search("lists:map")[0].snippet.startswith("Call lists:map")


def test_a_match_deep_in_one_cjk_chunk_is_marked(build_index):
    filler = "很长的句子，" * 4000
    index = build_index({"1": f"{filler}使用数据库。{filler}"})
    for query in ("数据", "数据库", '"使用数据库"'):
        assert get_highlights(get_only_hit(index, query)) == [query.strip('"')]
