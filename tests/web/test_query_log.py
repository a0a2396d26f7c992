import json

import pytest


def read_entries(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_submitted_searches_are_logged_across_rotation(crawled, start_server, tmp_path):
    path = tmp_path / "queries.jsonl"
    server = start_server("--index", crawled.index, "--query-log", path)
    for route in ("/", "/api/search"):
        for parameters in ({"partial": 1}, {"log": 0}, {"offset": 10}, {"q": " "}):
            assert server.get(route, **{"q": "pear"} | parameters).status == 200
        server.get(route, q="cider")
        server.get(route, q="zzzz", partial=1, log=1)
    entries = read_entries(path)
    assert [(e["query"], e["total"]) for e in entries] == [("cider", 2), ("zzzz", 0)] * 2
    assert list(entries[0]) == ["time", "query", "total"]

    path.unlink()
    path.symlink_to("/dev/full")
    assert server.get("/api/search", q="cider").status == 200
    assert "No space left" in server.process.stderr.readline()

    path.unlink()
    path.write_text('{"time": "20')
    server.get("/api/search", q="marmelade")
    [row] = json.loads(crawled("queries", path, "--json").stdout)["no_hits"]
    assert (row["query"], row["corrected"]) == ("marmelade", "marmalade")


def test_a_bad_path_or_file_is_a_one_line_error(crawled, tmp_path):
    (tmp_path / "binary").write_bytes(b"\x1f\x8b\xff")
    for *command, name in (
        ("serve", "--query-log", "a/b"),
        ("queries", "a"),
        ("queries", "binary"),
    ):
        [line] = crawled(*command, tmp_path / name, status=1).stderr.splitlines()
        assert str(tmp_path / name) in line


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_queries_are_folded_and_printed_as_text(sitesift, tmp_path, encoding):
    searches = [("Red  Pear", 0), (" red pear", 3), ("\x1b[2Jfig", 0), ("plum", 1)]
    lines = [json.dumps({"query": query, "total": total}) for query, total in searches]
    (tmp_path / "log").write_text("\r\n".join([*lines, '{"que']), encoding)
    result = sitesift("queries", "log", "--limit", 1)
    assert "2\tred pear\t3" in result.stdout and "fig\t0" in result.stdout
    assert "\x1b" not in result.stdout and "plum" not in result.stdout
    assert "1 invalid line" in result.stderr
