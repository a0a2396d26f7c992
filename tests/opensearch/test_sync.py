"""`sitesift sync` on a real node."""

import shutil
import ssl
import threading
from base64 import b64encode
from itertools import count

import pytest
import trustme
from index.index_builder import ORIGIN, add_pages, store_pages, write_index
from support.command import find_free_port
from support.opensearch import get_index_name
from support.opensearch_proxy import run_proxy

from index_store import NotFoundError, SitesiftError, UsageError
from index_store.catalog.reader import CatalogReader
from index_store.opensearch import bulk, changes
from index_store.opensearch.location import parse_location
from index_store.opensearch.schema import parse_meta
from index_store.opensearch.sync import drop_source, list_sources, sync_index

PAGES = {"a": "alpha", "b": "bravo", "c": "charlie"}
REJECTION = {"status": 429, "error": {"type": "rejected_execution_exception", "reason": "full"}}


@pytest.fixture
def directory(tmp_path):
    write_index(tmp_path / "site-index", PAGES).close()
    return tmp_path / "site-index"


@pytest.fixture(autouse=True)
def shorten_backoff(monkeypatch):
    monkeypatch.setattr(bulk, "INITIAL_BACKOFF_SECONDS", 1e-6)


def fetch_documents(node, location):
    reply = node.request("GET", f"/{get_index_name(location)}/_search?size=10000")
    return {hit["_id"]: hit["_source"] | {"content_hash": None} for hit in reply["hits"]["hits"]}


def fetch_names(node, location):
    return sorted(d["url"].removeprefix(ORIGIN) for d in fetch_documents(node, location).values())


def run_sync(directory, location, **options):
    summary = sync_index(directory, location, **options)
    return summary.sent_count, summary.removed_count


def test_only_changes_are_sent(node, location, directory):
    assert run_sync(directory, location) == (3, 0)
    assert run_sync(directory, location) == (0, 0)
    write_index(directory, {"a": "altered", "b": None, "d": "delta"})
    assert run_sync(directory, location) == (2, 1)
    assert fetch_names(node, location) == ["a", "c", "d"]
    write_index(directory, dict.fromkeys("acd"))
    assert run_sync(directory, location) == (0, 3)


def test_new_anchor_text_resends_the_target(location, directory):
    write_index(directory, {"a": {"text": "alpha", "links": {"b": "first"}}})
    run_sync(directory, location)
    write_index(directory, {"a": {"text": "alpha", "links": {"b": "second"}}})
    assert run_sync(directory, location) == (2, 0)  # a and b, but not c


def test_a_sync_during_a_crawl_reads_only_committed_changes(node, location, directory, monkeypatch):
    run_sync(directory, location, source="s")
    add_pages(directory, {"b": None, "d": "delta"})
    store_pages(directory, {"e": "not in the segments yet"})
    with monkeypatch.context() as patch:
        patch.setattr(changes, "LinkGraph", None)
        assert run_sync(directory, location, source="s") == (1, 1)
    assert fetch_names(node, location) == ["a", "c", "d"]
    write_index(directory, {})
    run_sync(directory, location, source="s")
    run_sync(directory, expected := node.create_location(), source="s")
    assert fetch_documents(node, location) == fetch_documents(node, expected)


def test_sources_keep_their_own_pages(node, location, directory, tmp_path, sitesift):
    write_index(tmp_path / "other", {"x": "xray", "y": "yankee"})
    assert "3 sent, 0 removed" in sitesift("sync", location).stderr
    run_sync(tmp_path / "other", location, source="other")
    write_index(directory, {"a": None})
    assert run_sync(directory, location) == (0, 1)
    assert fetch_names(node, location) == ["b", "c", "x", "y"]
    assert "other\t2 pages\t" in sitesift("sync", location, "--list").stdout
    assert "2 pages removed" in sitesift("sync", location, "--drop", "other").stderr
    assert fetch_names(node, location) == ["b", "c"]
    with pytest.raises(NotFoundError, match="no source 'other'"):
        drop_source(location, "other")


def test_a_named_source_follows_a_snapshot_and_a_new_crawl(node, location, directory, sitesift):
    run_sync(directory, location, source="docs")
    sitesift("snapshot", "copy")
    assert run_sync(directory.with_name("copy"), location, source="docs") == (0, 0)
    shutil.rmtree(directory)
    write_index(directory, {"a": "other", "z": "zulu"})
    assert run_sync(directory, location, source="docs") == (2, 1)
    assert fetch_names(node, location) == ["a", "z"]


def test_a_second_catalog_with_the_same_seeds_needs_a_name(location, tmp_path, monkeypatch):
    monkeypatch.setattr(CatalogReader, "list_seeds", lambda _: [(1, ORIGIN, "{}")])
    for name in ("first", "second"):
        write_index(tmp_path / name, PAGES)
    source = sync_index(tmp_path / "first", location).source
    with pytest.raises(UsageError, match=f"--source {source}"):
        sync_index(tmp_path / "second", location)


def test_lost_documents_are_sent_again(node, location, directory):
    source, name = sync_index(directory, location).source, get_index_name(location)
    node.request("DELETE", f"/{name}")
    assert run_sync(directory, location) == (3, 0)
    node.request("DELETE", f"/{name}/_doc/{source}:1?refresh=true")
    assert run_sync(directory, location) == (1, 0)


def test_a_foreign_index_is_refused(node, location, directory):
    node.request("PUT", f"/{get_index_name(location)}/_doc/1?refresh=true", {"url": "foreign"})
    with pytest.raises(SitesiftError, match="did not create"):
        sync_index(directory, location)
    with pytest.raises(SitesiftError, match="did not create"):
        drop_source(location, "any")
    assert fetch_names(node, location) == ["foreign"]


def test_other_analysis_settings_are_refused(location, directory, sitesift):
    run_sync(directory, location)
    sitesift("reindex", "--stemmer", "german")
    assert "stemmer" in sitesift("sync", location, status=1).stderr


def test_a_source_does_not_erase_the_synonyms_of_another(node, location, directory, sitesift):
    write_index(other := directory.with_name("other"), {"x": "xray"})
    run_sync(directory, location)
    directory.with_name("synonyms.txt").write_text("alpha, first\n")
    sitesift("reindex", "--synonyms", "synonyms.txt")
    assert run_sync(directory, location) == (0, 0)
    run_sync(other, location)
    [definition] = node.request("GET", f"/{get_index_name(location)}").values()
    assert parse_meta(definition["mappings"]).settings.synonyms


def test_an_index_template_sets_the_shards(node, location, directory):
    name = get_index_name(location)
    template = {"index_patterns": [name], "template": {"settings": {"number_of_shards": 3}}}
    node.request("PUT", f"/_index_template/{name}", template)
    try:
        assert run_sync(directory, location) == (3, 0)
    finally:
        node.request("DELETE", f"/_index_template/{name}")
    assert node.request("GET", f"/{name}/_count")["_shards"]["total"] == 3


def fail_first_item(request, outcome):
    """Forward all but the first index action, and report `outcome` for it."""
    remainder = request.body.split(b"\n", 2)[2]
    items = request.forward(remainder)[1]["items"] if remainder else []
    return 200, {"errors": True, "items": [{"index": {"_id": "s:1", **outcome}}, *items]}


def test_rejected_requests_and_items_are_retried(node, location, directory):
    action_counts = []

    def intercept(request):
        if request.is_bulk:
            action_counts.append(request.body.count(b"\n") // 2)
            if len(action_counts) <= 2:
                return 429, REJECTION
            if len(action_counts) <= 4:
                return fail_first_item(request, REJECTION)

    with run_proxy(location, intercept) as proxied:
        assert run_sync(directory, proxied) == (3, 0)
    assert action_counts == [3, 3, 3, 1, 1]
    assert fetch_names(node, location) == ["a", "b", "c"]


@pytest.mark.parametrize("status", [400, 429])
def test_a_failed_item_leaves_the_revision_unrecorded(node, location, directory, status):
    def intercept(request):
        return request.is_bulk and fail_first_item(request, REJECTION | {"status": status})

    with run_proxy(location, intercept) as proxied, pytest.raises(SitesiftError, match="full"):
        sync_index(directory, proxied)
    [source] = list_sources(location)
    assert (source.revision, source.is_complete) == (None, False)
    assert run_sync(directory, location) == (1, 0)
    assert fetch_names(node, location) == ["a", "b", "c"]


def test_an_earlier_sync_cannot_overwrite_a_later_one(node, location, directory):
    def intercept(request):
        if request.is_bulk:
            write_index(directory, {"a": "newer"})
            sync_index(directory, location, source="s")

    with run_proxy(location, intercept) as proxied, pytest.raises(SitesiftError, match="Another"):
        sync_index(directory, proxied, source="s")
    run_sync(directory, expected := node.create_location(), source="s")
    assert fetch_documents(node, location) == fetch_documents(node, expected)


def test_a_killed_sync_resumes(node, location, sitesift):
    write_index(sitesift.index, {f"p{n}": f"word{n} text" for n in range(2500)})
    request_numbers, is_accepted = count(), threading.Event()

    def intercept(request):
        if request.is_bulk and next(request_numbers):
            is_accepted.wait(60)
            process.kill()
            return 503, {}
        if request.is_bulk:
            reply = request.forward(request.body)
            is_accepted.set()
            return reply

    with run_proxy(location, intercept) as proxied:
        process = sitesift.start("sync", proxied, "--source", "s")
        process.communicate(timeout=120)  # the workers share stderr, so they have exited too
    assert process.returncode == -9
    assert list_sources(location)[0].revision is None
    write_index(sitesift.index, {"p0": None, "p600": None})
    assert 0 < run_sync(sitesift.index, location, source="s")[0] < 2498
    run_sync(sitesift.index, expected := node.create_location(), source="s")
    assert fetch_documents(node, location) == fetch_documents(node, expected)
    assert len(fetch_names(node, location)) == 2498


def test_tls_and_login(location, directory, tmp_path, monkeypatch, caplog):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    token = b64encode("user:sécret€".encode()).decode()
    caplog.set_level("DEBUG")

    def intercept(request):
        if request.headers["Authorization"] != f"Basic {token}":
            return 401, {"error": str(request.headers)}

    with run_proxy(location, intercept, context) as proxied:
        with pytest.raises(SitesiftError, match="SITESIFT_OPENSEARCH_CA_FILE"):
            sync_index(directory, proxied)
        monkeypatch.setenv("SITESIFT_OPENSEARCH_CA_FILE", str(tmp_path / "ca.pem"))
        with pytest.raises(SitesiftError, match="mismatch"):
            sync_index(directory, proxied.replace("127.0.0.1", "localhost"))
        monkeypatch.setenv("SITESIFT_OPENSEARCH_USERNAME", "user")
        monkeypatch.setenv("SITESIFT_OPENSEARCH_PASSWORD", "wrong")
        with pytest.raises(SitesiftError, match=r"denied access \(HTTP 401\). Check"):
            sync_index(directory, proxied)
        monkeypatch.setenv("SITESIFT_OPENSEARCH_PASSWORD", "sécret€")
        assert run_sync(directory, proxied) == (3, 0)
    assert token not in caplog.text and "sécret" not in caplog.text


def test_an_unreachable_host_fails_over(location, directory, sitesift):
    host = f"127.0.0.1:{find_free_port()}"
    assert run_sync(directory, location.replace("://", f"://{host},")) == (3, 0)
    stderr = sitesift("sync", f"opensearch+http://{host}/name", status=1).stderr
    assert stderr.startswith("sitesift: Can't connect") and stderr.count("\n") == 1


@pytest.mark.parametrize(
    "text",
    [
        "opensearch+https://user:secret@host/name",
        "opensearch+https://user:secret/name",
        "opensearch+https://host/name?password=secret",
        "opensearch+https://host/secret*",
        "opensearch+https://host:99999/secret",
        "https://host/secret",
        "opensearch+https://secret",
    ],
)
def test_an_invalid_location_is_not_echoed(text):
    with pytest.raises(UsageError) as error:
        parse_location(text)
    assert "secret" not in str(error.value)


def test_a_location_has_a_default_port():
    location = parse_location("opensearch+https://a.test,[::1]:1/name/")
    assert str(location) == "opensearch+https://a.test:9200,[::1]:1/name"
