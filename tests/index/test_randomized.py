"""Random sequences of updates and crashes, compared with a dict model."""

import itertools
import random
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from index.index_builder import (
    add_pages,
    get_names,
    list_segment_files,
    make_url,
    open_index_writer,
    search_names,
    store_pages,
    write_index,
)
from support.command import wait_until

from index_store import open_index
from index_store.admin.check import check_index
from index_store.admin.reindex import rebuild_index
from index_store.admin.remove import remove_pages
from index_store.segments import index_writer as index_writer_module
from index_store.segments import segment_merger

WORDS = ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen"]


class SimulatedCrash(BaseException):
    pass


@contextmanager
def crash_after(operation_count):
    """Simulate a crash: raise on each rename or unlink after the first `operation_count`."""
    remaining = itertools.count(operation_count, -1)

    def wrap_with_crash(step):
        def run(*arguments, **options):
            if next(remaining) <= 0:
                raise SimulatedCrash
            return step(*arguments, **options)

        return run

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "replace", wrap_with_crash(Path.replace))
        patch.setattr(Path, "unlink", wrap_with_crash(Path.unlink))
        yield


def make_random_page(rng):
    return {
        "text": " ".join(rng.choices(WORDS, k=rng.randint(0, 5))),
        "language": rng.choice(["", "", "de"]),
        "links": {str(rng.randrange(12)): "onward"},
    }


def get_actual_results(index):
    return {query: search_names(index, query) for query in [*WORDS, '"cat dog"', "type:html"]}


def get_expected_results(model):
    def find_matches(text):
        return sorted(name for name, page in model.items() if text in page["text"])

    return {w: find_matches(w) for w in WORDS} | {
        '"cat dog"': find_matches("cat dog"),
        "type:html": find_matches(""),
    }


def get_ranking(index):
    return [(hit.url, hit.score, hit.snippet) for hit in index.search("cat dog onward", limit=99)]


def run_step(index_directory, step):
    if step == "reindex":
        rebuild_index(index_directory)
    else:
        with open_index_writer(index_directory) as indexer:
            getattr(indexer, step)()


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow
def test_index_matches_a_dict_model_after_random_operations(index_directory, monkeypatch, seed):
    monkeypatch.setattr(segment_merger, "MERGE_FACTOR", 3)
    monkeypatch.setattr(segment_merger, "MAX_SEGMENT_BYTES", 500)
    monkeypatch.setattr(index_writer_module, "LARGE_INDEX_PAGES", 99 if seed % 2 else 0)
    monkeypatch.setattr(index_writer_module, "OPTIMIZE_CHANGE_RATIO", 1)
    rng = random.Random(seed)
    index, model, crashes = write_index(index_directory, {}), {}, 0
    for _ in range(40):
        if model and rng.random() < 0.1:
            name = rng.choice(sorted(model))
            assert remove_pages(index_directory, make_url(name)) == [make_url(name)]
            del model[name]
        else:
            before = get_actual_results(index)
            numbers = rng.sample(range(12), rng.randint(1, 4))
            changes = {
                str(n): make_random_page(rng) if rng.random() < 0.75 else None for n in numbers
            }
            store_pages(index_directory, changes)
            model = {name: page for name, page in (model | changes).items() if page}
            try:
                with crash_after(rng.randrange(20)):
                    run_step(
                        index_directory,
                        rng.choice(["index_pending_changes"] * 4 + ["finalize_index", "reindex"]),
                    )
            except SimulatedCrash:
                crashes += 1
                assert get_actual_results(open_index(index_directory)) in (
                    before,
                    get_expected_results(model),
                )
                assert check_index(index_directory) == []
                if rng.random() < 0.5:
                    continue
                run_step(index_directory, "index_pending_changes")
        assert get_actual_results(index) == get_expected_results(model)
        assert sorted(get_names(index.pages())) == sorted(model)
    assert crashes > 5
    run_step(index_directory, "finalize_index")
    assert check_index(index_directory) == []
    if seed % 2:
        incremental = get_ranking(index)
        rebuild_index(index_directory)
        assert incremental == get_ranking(index)


@pytest.mark.parametrize("step", ["index_pending_changes", "finalize_index", "reindex"])
@pytest.mark.slow
def test_commit_is_atomic_under_a_crash_at_each_step(tmp_path, step):
    seen = set()
    for steps in itertools.count():
        index_directory = tmp_path / str(steps)
        index = write_index(index_directory, {"1": "old", "2": "old", "3": "other"})
        store_pages(index_directory, {"1": "new", "2": None})
        try:
            with crash_after(steps):
                run_step(index_directory, step)
            break
        except SimulatedCrash:
            seen.add((*search_names(index, "+old"), "|", *search_names(index, "+new")))
        add_pages(index_directory, {"4": "later"})
        assert search_names(index, "old new later") == ["1", "4"]
        assert len(list((index_directory / "whoosh").iterdir())) <= 4, (
            "orphaned files must be deleted"
        )
    assert seen == {("1", "2", "|"), ("|", "1")}


@pytest.mark.slow
def test_readers_see_only_whole_commits_during_merges_and_reindexing(build_index, index_directory):
    def make_version(number):
        return dict.fromkeys("abc", f"common version{number}") | {f"n{number}": "filler"}

    shared = build_index(make_version(0))
    done, errors = threading.Event(), []
    latest_by_thread = {}

    def run_reader(get_index):
        try:
            while not done.wait(0.002):
                index = get_index()
                hits = index.search("common")
                assert sorted(get_names(hits)) == ["a", "b", "c"]
                assert all(hit.snippet.startswith("common") for hit in hits)
                [newest] = index.complete("version")
                assert check_index(index_directory) == []
                latest_by_thread[threading.current_thread()] = newest
        except BaseException as error:
            errors.append(error)

    index_getters = (lambda: shared, lambda: shared, lambda: open_index(index_directory))
    readers = [
        threading.Thread(target=run_reader, args=(get_index,)) for get_index in index_getters
    ]

    def wait_for_readers(number):
        expected = dict.fromkeys(readers, f"version{number}")
        wait_until(lambda: errors or latest_by_thread == expected)

    for reader in readers:
        reader.start()
    try:
        wait_for_readers(0)
        for number in range(1, 25):
            add_pages(index_directory, make_version(number))
            if number % 12 == 0:
                rebuild_index(index_directory)
                wait_for_readers(number)
    finally:
        done.set()
        for reader in readers:
            reader.join()
    assert errors == []
    assert shared.complete("version") == ["version24"]


def test_reader_is_empty_before_the_first_segment(index_directory):
    store_pages(index_directory, {"1": "otter"})
    index = open_index(index_directory)
    assert search_names(index, "otter") == []
    assert check_index(index_directory) == []
    add_pages(index_directory, {})
    assert search_names(index, "otter") == ["1"]


def test_hit_is_usable_after_its_page_is_deleted(build_index):
    first, second = build_index({"1": "x " * 500 + "otter", "2": "y " * 900 + "otter"}).search(
        "otter"
    )
    build_index({"1": "short", "2": None})
    assert first.to_dict(full=True, explain=True)["url"] == make_url("1")
    assert second.to_dict(full=True, explain=True)["snippet"] == ""


def test_small_segments_are_merged(index_directory):
    for number in range(30):
        add_pages(index_directory, {str(number): "otter"})
    assert len(list_segment_files(index_directory)) < 10
    assert open_index(index_directory).search("otter").total == 30


def test_disk_space_is_reclaimed_after_twenty_refreshes(tmp_path):
    rng = random.Random(0)

    def text():
        return " ".join(f"w{rng.randrange(3000)}" for _ in range(400))

    def get_total_size(index_directory):
        return sum(path.stat().st_size for path in index_directory.rglob("*") if path.is_file())

    pages = {str(number): text() for number in range(100)}
    write_index(tmp_path / "incremental", pages)
    for _ in range(20):
        changes = {name: text() for name in rng.sample(sorted(pages), 20)}
        write_index(tmp_path / "incremental", changes)
        pages |= changes
    write_index(tmp_path / "fresh", pages)
    assert get_total_size(tmp_path / "incremental") < 1.5 * get_total_size(tmp_path / "fresh")
    assert len(list_segment_files(tmp_path / "incremental")) == len(
        list_segment_files(tmp_path / "fresh")
    )
