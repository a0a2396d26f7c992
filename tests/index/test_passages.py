"""A page's best passage counts in its score, and is its snippet."""

import pytest
from index.index_builder import get_names, write_index
from support.crawling import make_word

FILLER = " ".join(map(make_word, range(200)))
GAP = " ".join(map(make_word, range(8)))


def test_words_in_one_passage_rank_above_the_same_words_far_apart(tmp_path):
    sections = {"sections": "intro\tIntro\nanswer\tAnswer"}
    pages = {
        "apart": {"text": f"\f otter {FILLER} {GAP} \f holt {FILLER} {GAP} river", **sections},
        "near": {"text": f"\f {FILLER} {FILLER} \f otter {GAP} holt {GAP} river", **sections},
    }
    with write_index(tmp_path, pages) as index:
        hits = index.search("where is the river holt of an otter")
        assert get_names(hits) == ["near", "apart"]
        assert hits[0].section.title == "Answer" and "otter" in hits[0].snippet
        explanation = hits[0].explain()
        assert "best passage" in [line.signal for line in explanation]
        assert sum(line.score for line in explanation) == pytest.approx(hits[0].score, rel=1e-4)


def test_the_page_that_defines_a_name_ranks_above_pages_that_repeat_it(tmp_path):
    pages = {
        "usage": {"text": "print " * 20, "headings": "print_stack()\nHow to print"},
        "reference": {
            "text": f"{FILLER} \fprint(*objects)",
            "headings": "print(*objects)\nprint",
            "sections": "print\tprint(*objects)",
        },
    }
    with write_index(tmp_path, pages) as index:
        assert get_names(index.search("print")) == ["reference", "usage"]
