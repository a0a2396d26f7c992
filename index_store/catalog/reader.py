"""Read-only queries on the catalog."""

import sqlite3
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import zstandard

from index_store.catalog import schema
from index_store.catalog.records import (
    CrawlRecord,
    DocumentMetadata,
    HeldBackSite,
    PageState,
    ParseData,
    Signatures,
    StoredPage,
    UrlRecord,
)
from index_store.document import StoredText, unpack
from index_store.store.index_config import IndexSettings
from index_store.store.io_errors import make_damaged_catalog_error
from index_store.store.paths import CATALOG

MAX_ALIAS_HOPS = 25
_IS_ALIAS = "outcome IN ('redirected', 'duplicate')"
_SELECT_INLINKS = (
    "WITH RECURSIVE names (id) AS "
    "(SELECT ?1 UNION SELECT urls.id FROM urls JOIN names ON target = names.id) "
    "SELECT {} FROM urls WHERE id IN (SELECT source FROM links WHERE target IN names) "
    "AND id NOT IN names AND outcome != 'duplicate'"
)


class CatalogReader:
    """One SQLite connection, for use by one thread at a time."""

    def __init__(self, directory: Path, *, write: bool = False) -> None:
        self.path = directory / CATALOG
        self._db = schema.open_connection(self.path, write=write)
        self._decompress = zstandard.ZstdDecompressor().decompress
        self._url_fields = schema.build_url_select_list(schema.get_format(self._db))
        self._select_urls = f"SELECT {self._url_fields} FROM urls u"

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Open a read transaction, so that all reads in the block see the same commit."""
        if self._db.in_transaction:
            yield
            return
        self._db.execute("BEGIN")
        try:
            yield
        finally:
            self._db.rollback()

    def _fetch_one(self, sql: str, *parameters: object) -> Any:
        return self._db.execute(sql, parameters).fetchone()

    def _fetch_column(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self._db.execute(sql, parameters)]

    # Index-level data

    def get_meta[T](self, key: str, value_type: type[T]) -> T:
        row = self._fetch_one("SELECT value FROM meta WHERE key = ?", key)
        return msgspec.json.decode(row[0], type=value_type) if row else value_type()

    def get_settings(self) -> IndexSettings:
        return self.get_meta("settings", IndexSettings)

    def list_held_back_sites(self) -> list[HeldBackSite]:
        return self.get_meta("held_back_sites", list[HeldBackSite])

    def get_size(self) -> int:
        """Return the size of the database in bytes."""
        return int(self._fetch_one("PRAGMA page_count")[0] * self._fetch_one("PRAGMA page_size")[0])

    def get_revision(self) -> int:
        return int(self._fetch_one("SELECT ifnull(max(revision), 0) FROM pages")[0])

    def list_seeds(self) -> list[tuple[int, str, str]]:
        """Return the id, URL and JSON-encoded options of each seed."""
        return self._db.execute("SELECT id, url, options FROM seeds ORDER BY id").fetchall()

    def list_removals(self) -> list[str]:
        return self._fetch_column("SELECT pattern FROM removals")

    def get_last_crawl(self) -> CrawlRecord | None:
        row = self._fetch_one("SELECT * FROM crawls ORDER BY id DESC LIMIT 1")
        return row and CrawlRecord._make((*row[:5], *map(msgspec.json.decode, row[5:])))

    def get_outcome_counts(self) -> dict[str, int]:
        return self.get_meta("outcomes", dict[str, int])

    def check_integrity(self) -> list[str]:
        """Return the errors from SQLite's integrity check and from decompressing each page."""
        # Decoding raises on corrupt JSON, which SQLite's integrity check does not detect.
        _ = self.get_settings(), self.get_outcome_counts(), self.get_last_crawl()
        if not schema.get_table_definitions(schema.get_format(self._db)) <= set(
            self._fetch_column("SELECT sql FROM sqlite_master")
        ):
            return ["the definition of a table is damaged"]
        problems = [line for line in self._fetch_column("PRAGMA integrity_check") if line != "ok"]
        rows = self._db.execute(
            "SELECT p.id, content, link_texts FROM pages p "
            "LEFT JOIN documents d ON d.id = p.document WHERE searchable"
        )
        for page_id, content, link_texts in rows:
            try:
                self._decompress(content or b"")
                self._decompress(link_texts or b"")
            except zstandard.ZstdError:
                problems.append(f"the stored text of page {page_id} is damaged")
        return problems

    def copy_to(self, path: Path) -> None:
        """Write a consistent copy to `path`, without a WAL, so it opens on a read-only disk."""
        destination = sqlite3.connect(path)
        try:
            self._db.backup(destination)
            # The id names the index's directory on additional disks, so the copy needs its own.
            destination.executescript(
                "DELETE FROM meta WHERE key = 'disks';"
                "UPDATE meta SET value = json_quote(lower(hex(randomblob(8)))) WHERE key = 'id';"
                "PRAGMA journal_mode = DELETE"
            )
        finally:
            destination.close()

    # URLs

    def get_record(self, url: str) -> UrlRecord | None:
        row = self._fetch_one(f"{self._select_urls} WHERE url = ?", url)
        return row and UrlRecord(*row)

    def get_record_by_id(self, url_id: int) -> UrlRecord | None:
        row = self._fetch_one(f"{self._select_urls} WHERE id = ?", url_id)
        return row and UrlRecord(*row)

    def get_trusted_lastmod(self, record: UrlRecord) -> float | None:
        """Return the sitemap lastmod for which a crawl skipped `record` since its last fetch."""
        if schema.get_format(self._db) == 1:
            return None
        sql = "SELECT lastmod FROM lastmods WHERE id = ? AND skipped_crawl > ?"
        row = self._fetch_one(sql, record.id, record.crawl)
        return row[0] / 1000 if row else None

    def iter_records_with_outcome(self, *outcomes: str) -> Iterator[UrlRecord]:
        rows = self._db.execute(
            f"{self._select_urls} WHERE outcome IN (SELECT value FROM json_each(?)) "
            "ORDER BY position, id",
            (encode_json(outcomes),),
        )
        return (UrlRecord(*row) for row in rows)

    def iter_records_with_content(self) -> Iterator[UrlRecord]:
        rows = self._db.execute(
            f"SELECT {self._url_fields} FROM pages p JOIN urls u ON u.id = p.id "
            "WHERE p.document IS NOT NULL"
        )
        return (UrlRecord(*row) for row in rows)

    def resolve_alias(self, record: UrlRecord) -> UrlRecord:
        """Follow redirects and duplicates from `record`, for at most MAX_ALIAS_HOPS."""
        for _ in range(MAX_ALIAS_HOPS):
            state = self.get_page_state(record.id)
            if record.target is None or state.searchable:
                break
            record = self.get_record_by_id(record.target) or record
        return record

    def list_aliases(self, url_ids: list[int]) -> list[tuple[int, int]]:
        """Return the id and the target of each redirect or duplicate among `url_ids`."""
        return self._db.execute(
            "SELECT u.id, target FROM json_each(?) j CROSS JOIN urls u ON u.id = j.value "
            f"WHERE target IS NOT NULL AND {_IS_ALIAS}",
            (encode_json(url_ids),),
        ).fetchall()

    def list_duplicate_urls(self, page_ids: list[int], limit: int) -> list[str]:
        """Return the URLs that are duplicates of `page_ids`."""
        return self._fetch_column(
            "SELECT url FROM json_each(?) j CROSS JOIN urls u ON u.target = j.value "
            "WHERE outcome = 'duplicate' LIMIT ?",
            encode_json(page_ids),
            limit,
        )

    def list_alias_urls(self, page_id: int, limit: int) -> list[str]:
        """Return the redirects and duplicates that resolve to `page_id`."""
        return self._fetch_column(
            "WITH RECURSIVE names (id, url) AS (SELECT ?1, NULL UNION SELECT u.id, u.url "
            f"FROM urls u JOIN names ON target = names.id WHERE {_IS_ALIAS}) "
            "SELECT url FROM names WHERE id != ?1 LIMIT ?2",
            page_id,
            limit,
        )

    def list_duplicated_pages(self, page_ids: list[int]) -> list[int]:
        """Return those of `page_ids` that have a duplicate."""
        return self._fetch_column(
            "SELECT value FROM json_each(?) WHERE EXISTS "
            "(SELECT 1 FROM urls WHERE target = value AND outcome = 'duplicate')",
            encode_json(page_ids),
        )

    def get_inlinks(self, url_id: int) -> list[tuple[int, str]]:
        """Return the id and URL of each page that links to `url_id` or an alias, in crawl order."""
        sql = f"{_SELECT_INLINKS.format('id, url')} ORDER BY position, id"
        return self._db.execute(sql, (url_id,)).fetchall()

    def summarize_inlinks(self, url_id: int, limit: int) -> tuple[int, list[str]]:
        """Return the length of `get_inlinks`, and its first `limit` URLs."""
        sql = f"{_SELECT_INLINKS.format('url')} ORDER BY position, id LIMIT ?2"
        if len(urls := self._fetch_column(sql, url_id, limit)) < limit:
            return len(urls), urls
        return self._fetch_one(_SELECT_INLINKS.format("count(*)"), url_id)[0], urls

    def get_inlinks_by_alias(self, url_id: int) -> list[tuple[str, str]]:
        """Like `get_inlinks`, but return each link's URL as written, and its page's URL."""
        return self._db.execute(
            "WITH RECURSIVE names (id) AS "
            "(SELECT ?1 UNION SELECT urls.id FROM urls JOIN names ON target = names.id "
            "WHERE outcome NOT IN ('failed', 'gone')) "
            "SELECT t.url, s.url FROM links l JOIN urls t ON t.id = l.target "
            "JOIN urls s ON s.id = l.source WHERE l.target IN names "
            "AND s.id NOT IN names AND s.outcome != 'duplicate' ORDER BY s.position, s.id, t.id",
            (url_id,),
        ).fetchall()

    def get_outlinks(self, page_id: int) -> list[tuple[int, str]]:
        """Return the id and URL of each link target, with aliases resolved, in document order."""
        document_id = self.get_page_state(page_id).document
        links = self.get_parse_data(document_id).links.tolist() if document_id else []
        rows = self._db.execute(
            "SELECT u.id, url, target FROM json_each(?) j CROSS JOIN urls u ON u.id = j.value",
            (encode_json(links),),
        ).fetchall()
        targets = {}
        for url_id, url, target in rows:
            if target and (record := self.get_record_by_id(url_id)):
                record = self.resolve_alias(record)
                url_id, url = record.id, record.url
            targets[url_id] = url
        targets.pop(page_id, None)
        return list(targets.items())

    # Pages

    def get_page_state(self, page_id: int) -> PageState:
        row = self._fetch_one("SELECT document, searchable FROM pages WHERE id = ?", page_id)
        return PageState(row[0], bool(row[1])) if row else PageState(None, False)

    def list_pages(self) -> Iterator[tuple[int, str, str, int]]:
        """Yield the id, URL, title and depth of each searchable page, in crawl order."""
        return self._db.execute(
            "SELECT p.id, url, title, depth FROM pages p JOIN urls u ON u.id = p.id "
            "JOIN documents d ON d.id = p.document WHERE searchable "
            "ORDER BY position IS NULL, position, p.id"
        )

    def iter_pages_with_prefix(self, prefix: str) -> Iterator[tuple[int, str, str, int]]:
        """Like `list_pages`, for the URLs that start with `prefix`, in URL order."""
        # CROSS JOIN fixes the join order, so that the URL index both filters and sorts.
        return self._db.execute(
            "SELECT p.id, url, title, depth FROM urls u CROSS JOIN pages p ON p.id = u.id "
            "CROSS JOIN documents d ON d.id = p.document "
            "WHERE url >= ?1 AND url < ?1 || char(0x10FFFF) AND searchable ORDER BY url",
            (prefix,),
        )

    def iter_searchable_pages(self) -> Iterator[tuple[int, int, str]]:
        """Yield the id, document id and URL of each searchable page, in crawl order."""
        return self._db.execute(
            "SELECT p.id, p.document, url FROM pages p JOIN urls u ON u.id = p.id "
            "WHERE searchable ORDER BY position IS NULL, position, url"
        )

    def count_searchable(self) -> int:
        return int(self._fetch_one("SELECT count(*) FROM pages WHERE searchable")[0])

    def get_changed_page_ids(self, revision: int) -> set[int]:
        return set(self.iter_changed_page_ids(revision))

    def iter_changed_page_ids(self, revision: int) -> Iterator[int]:
        rows = self._db.execute("SELECT id FROM pages WHERE revision > ?", (revision,))
        return (row[0] for row in rows)

    def list_changed_pages(self, revision: int) -> list[tuple[int, bool]]:
        """Return the id of each page that changed after `revision`, and if it is searchable."""
        sql = "SELECT id, searchable FROM pages WHERE revision > ?"
        return [(row[0], bool(row[1])) for row in self._db.execute(sql, (revision,))]

    def get_page_revision(self, page_id: int) -> int:
        row = self._fetch_one("SELECT revision FROM pages WHERE id = ?", page_id)
        return int(row[0]) if row else 0

    def list_changed_origins(self, revision: int) -> list[str]:
        """Return the origins that have a page with a change after `revision`."""
        return self._fetch_column(
            "SELECT DISTINCT substr(url, 1, instr(url, '//') + instr(substr(url, instr(url, '//')"
            " + 2), '/')) FROM pages p JOIN urls u ON u.id = p.id WHERE revision > ?",
            revision,
        )

    def list_first_documents(self, origin: str, count: int, *, is_final: bool) -> list[int]:
        """Return the document ids of the first `count` searchable pages of `origin`.

        Unless `is_final`, pages that have no crawl order yet count only if no page has one.
        """
        rows = self._db.execute(
            "SELECT p.document, position IS NOT NULL FROM urls u JOIN pages p ON p.id = u.id "
            "WHERE url >= ?1 || '/' AND url < ?1 || '0' AND searchable "
            "ORDER BY position NULLS LAST, url LIMIT ?2",
            (origin, count),
        ).fetchall()
        return [document for document, is_ordered in rows if is_final or is_ordered == rows[0][1]]

    def iter_changes(self, revision: int) -> Iterator[tuple[int, int, StoredPage | None]]:
        """Yield (revision, page id, page) after `revision`. The page is None if it was deleted."""
        return self._iter_pages("revision > ? ORDER BY revision", revision)

    def iter_origin_pages(self, origin: str, max_revision: int) -> Iterator[StoredPage]:
        condition = "url >= ?1 || '/' AND url < ?1 || '0' AND +revision <= ?2"
        return (page for _, _, page in self._iter_pages(condition, origin, max_revision) if page)

    def _iter_pages(
        self, condition: str, *parameters: object
    ) -> Iterator[tuple[int, int, StoredPage | None]]:
        rows = self._db.execute(
            "SELECT revision, p.id, d.id, url, language, content_type, content FROM pages p "
            "JOIN urls u ON u.id = p.id LEFT JOIN documents d ON d.id = p.document AND searchable "
            f"WHERE {condition}",
            parameters,
        )
        for page_revision, *fields, content in rows:
            page = content and StoredPage._make((*fields, unpack(self._decompress_blob(content))))
            yield page_revision, fields[0], page

    def iter_followed_links(
        self, document_ids: Iterable[int]
    ) -> Iterator[tuple[bytes, list[bytes], str]]:
        """Yield each document's followed link ids (packed), anchor texts and content type."""
        for document_id in document_ids:
            followed_link_count, links, texts, content_type = self._fetch_one(
                "SELECT followed, links, link_texts, content_type FROM documents WHERE id = ?",
                document_id,
            )
            yield (
                links[: 4 * followed_link_count],
                self._decompress_blob(texts).split(b"\n")[:followed_link_count],
                content_type,
            )

    # Documents

    def get_text(self, document_id: int) -> StoredText | None:
        row = self._fetch_one("SELECT content FROM documents WHERE id = ?", document_id)
        return row and unpack(self._decompress_blob(row[0]))

    def get_identity(self, page_id: int, document_id: int) -> tuple[str, str, int, int | None]:
        """Return the URL, and the document's title, text hash and canonical URL id."""
        row: tuple[str, str, int, int | None] = self._fetch_one(
            "SELECT url, ifnull(title, ''), ifnull(fingerprint, 0), canonical FROM urls u "
            "LEFT JOIN documents d ON d.id = ? WHERE u.id = ?",
            document_id,
            page_id,
        )
        return row

    def list_last_modified(self, document_ids: list[int]) -> list[float]:
        """A purged document gives 0."""
        return self._fetch_column(
            "SELECT ifnull(last_modified, 0) FROM json_each(?) j "
            "LEFT JOIN documents d ON d.id = j.value ORDER BY j.key",
            encode_json(document_ids),
        )

    def get_main_content(self, document_id: int) -> str | None:
        """Return the document's main content as HTML, if it was stored with its structure."""
        if schema.get_format(self._db) == 1:
            return None
        row = self._fetch_one("SELECT main_content FROM documents WHERE id = ?", document_id)
        return self._decompress_blob(row[0]).decode() if row and row[0] else None

    def get_metadata(self, document_id: int) -> DocumentMetadata | None:
        row = self._fetch_one(
            f"SELECT {', '.join(DocumentMetadata._fields)} FROM documents WHERE id = ?", document_id
        )
        return row and DocumentMetadata(*row)

    def get_parse_data(self, document_id: int) -> ParseData:
        *signatures, canonical, links, followed_link_count = self._fetch_one(
            "SELECT digest, fingerprint, canonical, links, followed FROM documents WHERE id = ?",
            document_id,
        )
        return ParseData(Signatures(*signatures), canonical, array("I", links), followed_link_count)

    def _decompress_blob(self, compressed: bytes) -> bytes:
        try:
            return self._decompress(compressed)
        except zstandard.ZstdError as error:
            raise make_damaged_catalog_error(self.path.parent, error) from None


def encode_json(value: object) -> str:
    return msgspec.json.encode(value, enc_hook=str).decode()
