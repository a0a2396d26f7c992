"""The writer's optimizations give the results of the plain algorithms."""

import os
import random
import re
import string
from zlib import crc32

import pytest
from index.index_builder import add_pages, list_segment_files, search_names, write_index
from support.embedding_models import write_model

from index_store import open_index
from index_store.admin.reindex import rebuild_index
from index_store.segments import index_writer, segment_merger
from index_store.segments.clauses import CLAUSE_BYTES, hash_clauses
from index_store.utils.worker_pool import map_in_workers

WORDS = ["car", "doctor", "boat", "ocean", "os.path.join", "HashMap", "größer", "東京都"]


def make_random_pages(rng, page_count):
    names = [f"{version}/{n}" for n in range(page_count // 2) for version in ("1.0", "stable")]
    return {
        name: {
            "title": f"{rng.choice(WORDS)} - Site",
            "text": " ".join(rng.choices(WORDS, k=30)) + "\nA line of the template",
            "language": rng.choice(["en", "de"]),
            "links": {target: rng.choice(WORDS) for target in rng.sample(names, 3)},
        }
        for name in names
    }


def test_rebuild_in_workers_equals_rebuild_in_one_process(index_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(segment_merger, "MAX_SEGMENT_BYTES", 3000)
    monkeypatch.setattr(index_writer, "MIN_PAGES_PER_WORKER", 1)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 1)
    write_index(index_directory, make_random_pages(random.Random(0), 40))
    rebuild_index(index_directory, model=write_model(tmp_path / "model"))
    expected = list_segment_files(index_directory)  # named by checksum
    assert len(expected) > 2, "each stemmer must have several segments"
    worker_counts = []

    def record_worker_count(function, items, worker_count):
        worker_counts.append(worker_count)
        return map_in_workers(function, items, worker_count)

    monkeypatch.setattr(index_writer, "map_in_workers", record_worker_count)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)
    assert rebuild_index(index_directory) == 40
    assert worker_counts == [2]
    assert list_segment_files(index_directory) == expected


def test_costly_merge_is_deferred_until_segments_are_many(index_directory, monkeypatch):
    monkeypatch.setattr(segment_merger, "MERGE_FACTOR", 2)
    monkeypatch.setattr(segment_merger, "MAX_PROVISIONAL_MERGE_POSITIONS", 0)
    monkeypatch.setattr(segment_merger, "MAX_PROVISIONAL_SEGMENTS", 3)
    segment_counts = []
    for name in "abcde":
        add_pages(index_directory, {name: f"otter {name}"})
        segment_counts.append(len(list_segment_files(index_directory)))
    assert segment_counts == [1, 2, 3, 3, 3]
    assert search_names(open_index(index_directory), "otter") == list("abcde")


def compute_expected_hashes(text):
    boundary = b"[%b\n\f\xe2]" % re.escape(string.punctuation.encode())
    clauses = re.split(boundary, re.sub("[。，、]", "\n", text).encode())
    return [
        crc32(part)
        for clause in clauses
        if len(clause) > CLAUSE_BYTES
        for part in (
            clause.lstrip(bytes(range(0x80, 0xC0)) + b" ")[:CLAUSE_BYTES],
            clause.rstrip()[-CLAUSE_BYTES:],
        )
    ]


@pytest.mark.parametrize("seed", range(5))
def test_clause_hashes_equal_the_model(seed):
    rng = random.Random(seed)
    pieces = [*WORDS, " ", " " * 12, "\t", "\r", "\v", "\n", "\f", ".", "—", "。", "、"]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(40))) for _ in range(200)]
    expected = list(map(compute_expected_hashes, texts))
    assert any(expected)
    assert hash_clauses([text.encode() for text in texts]) == expected
    assert hash_clauses([]) == []
