"""Catalog updates. They are not durable or visible to readers until `commit`."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import zstandard

from index_store.catalog import schema
from index_store.catalog.outcomes import Outcome, Reason, ReasonCode
from index_store.catalog.reader import CatalogReader, encode_json
from index_store.catalog.records import PageState, ParseData, UrlRecord
from index_store.document import Document, pack
from index_store.store.io_errors import translate_write_errors
from index_store.store.lock import acquire_write_lock
from index_store.store.manifest import Manifest, write_manifest
from index_store.store.paths import CATALOG, MANIFEST, prepare_directory

_MAX_CRAWL_HISTORY = 100
_UPSERT_URL = (
    f"INSERT INTO urls ({', '.join(schema.URL_COLUMNS)}) "
    f"VALUES ({', '.join('?' * len(schema.URL_COLUMNS))}) "
    "ON CONFLICT (id) DO UPDATE SET "
    + ", ".join(f"{name} = excluded.{name}" for name in schema.URL_COLUMNS[2:])
)


class CatalogWriter(CatalogReader):
    """Holds the index's write lock from construction until `close`."""

    def __init__(self, directory: Path, lock_owner: str) -> None:
        with translate_write_errors(directory):
            prepare_directory(directory)
        self.directory = directory
        self.lock = acquire_write_lock(directory, lock_owner)
        try:
            if not (directory / CATALOG).exists():
                schema.create_database(directory / CATALOG)
            super().__init__(directory, write=True)
            if not self.get_revision() and not (directory / MANIFEST).exists():
                # Write an empty manifest, so that pages without a segment are not mistaken for a
                # lost manifest.
                with translate_write_errors(directory):
                    write_manifest(directory, Manifest())
        except BaseException:
            self.lock.close()
            raise
        self._compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
        self._revision = self.get_revision()
        self._last_url_id: int = self._fetch_one("SELECT ifnull(max(id), 0) FROM urls")[0]
        self._outcome_counts = Counter(super().get_outcome_counts())
        self._dirty_records: dict[int, UrlRecord] = {}

    def close(self) -> None:
        super().close()
        self.lock.close()

    def commit(self) -> None:
        self.flush_records()
        self.set_meta("outcomes", self.get_outcome_counts())
        self._db.commit()

    def flush_records(self) -> None:
        self._db.executemany(
            _UPSERT_URL, map(msgspec.structs.astuple, self._dirty_records.values())
        )
        self._dirty_records.clear()

    def set_meta(self, key: str, value: object) -> None:
        self._db.execute("REPLACE INTO meta VALUES (?, ?)", (key, encode_json(value)))

    # Seeds, removals and crawls

    def save_seed(self, url: str, options: str) -> int:
        row = self._fetch_one(
            "INSERT INTO seeds (url, options) VALUES (?1, ?2) "
            "ON CONFLICT (url) DO UPDATE SET options = ?2 RETURNING id",
            url,
            options,
        )
        return int(row[0])

    def delete_seed(self, url: str) -> None:
        """Delete the seed. Its URLs are reassigned to the next seed that reaches them."""
        self.flush_records()
        self._db.execute(
            "UPDATE urls SET seed = NULL, position = NULL "
            "WHERE seed = (SELECT id FROM seeds WHERE url = ?)",
            (url,),
        )
        self._db.execute("DELETE FROM seeds WHERE url = ?", (url,))

    def add_removal(self, pattern: str) -> None:
        """Exclude `pattern` from crawls."""
        self._db.execute("REPLACE INTO removals (pattern) VALUES (?)", (pattern,))

    def drop_removal(self, pattern: str) -> bool:
        # Format 1 also excluded a page's duplicates, in rows whose `cause` is the pattern.
        sql = "DELETE FROM removals WHERE ? IN (pattern, cause)"
        return self._db.execute(sql, (pattern,)).rowcount > 0

    def start_crawl(self, plan: str) -> int:
        row = self._fetch_one(
            "INSERT INTO crawls (plan, state, started_at, updated_at) "
            "VALUES (?1, 'running', ?2, ?2) RETURNING id",
            plan,
            time.time(),
        )
        self._db.execute("DELETE FROM crawls WHERE id <= ?", (row[0] - _MAX_CRAWL_HISTORY,))
        return int(row[0])

    def update_crawl(
        self, crawl_id: int, state: str, progress: dict[str, Any], stats: dict[str, Any]
    ) -> None:
        self._db.execute(
            "UPDATE crawls SET state = ?, updated_at = ?, progress = ?, stats = ? WHERE id = ?",
            (state, time.time(), encode_json(progress), encode_json(stats), crawl_id),
        )

    # URLs

    @property
    def is_empty(self) -> bool:
        return self._last_url_id == 0

    def get_outcome_counts(self) -> dict[str, int]:
        return dict(+self._outcome_counts)

    def allocate_url_id(self) -> int:
        """Return the id for a new record, counted as pending. The caller must `save_record`."""
        self._last_url_id += 1
        self._outcome_counts[Outcome.PENDING] += 1
        return self._last_url_id

    def save_record(self, record: UrlRecord) -> None:
        """Mark `record` as dirty. Its fields are read when it is flushed, by the next commit."""
        self._dirty_records[record.id] = record

    def set_outcome(self, record: UrlRecord, reason: Reason, target: int | None = None) -> None:
        self._outcome_counts[record.outcome] -= 1
        self._outcome_counts[reason.outcome] += 1
        record.outcome, record.reason_code, record.reason = reason
        record.target, record.error_code, record.error = target, None, None
        self.save_record(record)

    def iter_stored_ids(self, seed_ids: Iterable[int]) -> Iterator[int]:
        """Yield the ids of the URLs of `seed_ids` that have a document, in crawl order."""
        self.flush_records()
        rows = self._db.execute(
            "SELECT u.id FROM urls u JOIN pages p ON p.id = u.id WHERE p.document IS NOT NULL "
            "AND seed IN (SELECT value FROM json_each(?)) ORDER BY position, u.id",
            (encode_json(list(seed_ids)),),
        )
        return (url_id for (url_id,) in rows)

    def find_url_to_reparse(self, seed_ids: list[int], options_hash: int) -> str | None:
        """Return a URL of `seed_ids` whose stored document does not stand for its response."""
        self.flush_records()
        row = self._fetch_one(
            "SELECT url FROM urls WHERE seed IN (SELECT value FROM json_each(?)) "
            "AND document IS NOT NULL AND error_code IS NULL AND recipe IS NOT ? "
            "AND reason_code IS NOT ? LIMIT 1",
            encode_json(seed_ids),
            options_hash,
            ReasonCode.RENAME_TARGET,
        )
        return row[0] if row else None

    def iter_unreached_ids(self, crawl_id: int) -> Iterator[int]:
        """Yield the ids of URLs that are pending, or that `crawl_id` fetched but did not order."""
        self.flush_records()
        rows = self._db.execute(
            "SELECT id FROM urls WHERE outcome = 'pending' OR (crawl = ? AND position IS NULL)",
            (crawl_id,),
        )
        return (url_id for (url_id,) in rows)

    def iter_records_with_outcome(self, *outcomes: str) -> Iterator[UrlRecord]:
        self.flush_records()
        return super().iter_records_with_outcome(*outcomes)

    def list_duplicates_of_unsearchable_pages(self) -> list[UrlRecord]:
        """Return the published duplicates whose target is not searchable, in crawl order."""
        self.flush_records()
        rows = self._db.execute(
            f"{self._select_urls} INDEXED BY urls_by_target CROSS JOIN pages p ON p.id = u.id "
            "WHERE u.target IS NOT NULL AND u.outcome = 'duplicate' AND u.reason_code IN (?, ?) "
            "AND p.document IS NOT NULL AND NOT p.searchable "
            "AND NOT EXISTS (SELECT 1 FROM pages WHERE id = u.target AND searchable) "
            "ORDER BY u.position IS NULL, u.position, u.id",
            (ReasonCode.SAME_TEXT, ReasonCode.CANONICAL),
        )
        return [UrlRecord(*row) for row in rows]

    # Sitemap lastmods, in milliseconds since the epoch

    def list_lastmods(self, after_id: int, limit: int) -> list[tuple[UrlRecord, int, int]]:
        """Return URLs in id order, each with its lastmod and the document fetched for that."""
        rows = self._db.execute(
            f"SELECT l.lastmod, l.document, {self._url_fields} FROM lastmods l "
            "CROSS JOIN urls u ON u.id = l.id WHERE l.id > ? ORDER BY l.id LIMIT ?",
            (after_id, limit),
        )
        return [(UrlRecord(*row[2:]), row[0], row[1]) for row in rows]

    def save_lastmods(self, rows: Iterable[tuple[int, int, int]]) -> None:
        """Each row has a URL id, its lastmod and the id of the document fetched for that."""
        self._db.executemany("REPLACE INTO lastmods VALUES (?, ?, ?, NULL)", rows)

    def delete_lastmods(self, url_ids: Iterable[int]) -> None:
        self._db.executemany("DELETE FROM lastmods WHERE id = ?", zip(url_ids, strict=True))

    def mark_lastmods_trusted(self, url_ids: list[int], crawl_id: int | None) -> None:
        """Record that `crawl_id` skipped `url_ids`."""
        self._db.execute(
            "UPDATE lastmods SET skipped_crawl = ? WHERE id IN (SELECT value FROM json_each(?))",
            (crawl_id, encode_json(url_ids)),
        )

    # Documents and pages

    def add_document(
        self,
        document: Document,
        parse_data: ParseData,
        link_texts: str,
        size: int,
        last_modified: float,
        item_fields: bytes | None = None,
        anchor_data: bytes | None = None,
        main_content: bytes | None = None,
    ) -> int:
        """Insert a document and return its id.

        `link_texts` has one line per link, with tabs between that link's anchor texts.
        """
        cursor = self._db.execute(
            # Only format 1 used the column `skeleton`; dropping it would rewrite the table.
            f"INSERT INTO documents VALUES (NULL, ?, ?, 0{', ?' * 14})",
            (
                *parse_data.signatures,
                parse_data.canonical,
                document.title,
                document.language,
                document.content_type,
                size,
                last_modified,
                time.time(),
                parse_data.followed_link_count,
                parse_data.links.tobytes(),
                self._compress(link_texts.encode(errors="replace")),
                self._compress(pack(document)),
                item_fields,
                anchor_data,
                main_content,
            ),
        )
        assert cursor.lastrowid is not None
        return cursor.lastrowid

    def copy_document(self, document_id: int) -> int:
        """Return the id of a new copy. A document belongs to one URL."""
        _, *values = self._fetch_one("SELECT * FROM documents WHERE id = ?", document_id)
        sql = f"INSERT INTO documents VALUES (NULL{', ?' * len(values)}) RETURNING id"
        return int(self._fetch_one(sql, *values)[0])

    def get_item_fields(self, document_id: int) -> dict[str, Any]:
        """Return the fields that the document's item had beyond those of a Document."""
        [encoded] = self._fetch_one("SELECT item_fields FROM documents WHERE id = ?", document_id)
        return msgspec.json.decode(encoded, type=dict[str, Any]) if encoded else {}

    def update_document_metadata(
        self, page_id: int, document_id: int, size: int, last_modified: float | None
    ) -> None:
        """Update the size and modification time of a document whose content is unchanged."""
        sql = "UPDATE documents SET {0} = ?1 WHERE id = ?2 AND {0} != ?1"
        self._db.execute(sql.format("size"), (size, document_id))
        cursor = self._db.execute(sql.format("last_modified"), (last_modified, document_id))
        if cursor.rowcount and self.get_page_state(page_id) == PageState(document_id, True):
            # The segments hold the time too, so the page is indexed again.
            self._revision += 1
            self._db.execute(
                "UPDATE pages SET revision = ? WHERE id = ?", (self._revision, page_id)
            )

    def update_text_hash(self, document_id: int, text_hash: int) -> None:
        """Replace the text hash of an unchanged document, if an earlier release computed it."""
        self._db.execute(
            "UPDATE documents SET fingerprint = ?1 WHERE id = ?2 AND fingerprint != ?1",
            (text_hash, document_id),
        )

    def update_markup_data(
        self, document_id: int, anchor_data: bytes | None, main_content: bytes | None
    ) -> None:
        """Replace what the content hash of an unchanged document excludes."""
        self._db.execute(
            "UPDATE documents SET anchor_data = ?1, main_content = ?2 "
            "WHERE id = ?3 AND (anchor_data IS NOT ?1 OR main_content IS NOT ?2)",
            (anchor_data, main_content, document_id),
        )

    def set_page(
        self, page_id: int, new_state: PageState, parse_data: ParseData | None = None
    ) -> None:
        """Set a page's state. Pass the new document's `parse_data` to avoid a query."""
        old_state = self.get_page_state(page_id)
        if new_state == old_state:
            return
        if new_state.document != old_state.document:
            if old_state.document is not None:
                self._db.execute(
                    "DELETE FROM links WHERE source = ? "
                    "AND target IN (SELECT value FROM json_each(?))",
                    (page_id, encode_json(self.get_parse_data(old_state.document).links.tolist())),
                )
                self.mark_for_deletion(old_state.document, page_id)
            if new_state.document is not None:
                self._db.execute(
                    "INSERT OR IGNORE INTO links SELECT value, ? FROM json_each(?)",
                    (
                        page_id,
                        encode_json(
                            (parse_data or self.get_parse_data(new_state.document)).links.tolist()
                        ),
                    ),
                )
        if old_state.searchable or new_state.searchable:
            self._revision += 1
        self._db.execute(
            "INSERT INTO pages VALUES (?1, ?2, ?3, ?4) ON CONFLICT (id) "
            "DO UPDATE SET document = ?2, searchable = ?3, revision = max(revision, ?4)",
            (
                page_id,
                *new_state,
                self._revision if old_state.searchable or new_state.searchable else 0,
            ),
        )

    def drop_content(self, record: UrlRecord) -> None:
        """Clear the document and cache validators of `record`. Its page is not modified."""
        if record.document is not None:
            self.mark_for_deletion(record.document, record.id)
        record.document = record.etag = record.modified = None
        self.save_record(record)

    def mark_for_deletion(self, document_id: int, url_id: int) -> None:
        """Mark a document for `purge`. It stays readable, as current hits may refer to it."""
        self._db.execute("REPLACE INTO retired VALUES (?, ?)", (document_id, url_id))

    def purge(self) -> None:
        """Delete the marked documents that are unreferenced. The segments must be up to date."""
        self.flush_records()
        self._db.execute(
            "DELETE FROM documents WHERE id IN (SELECT r.document FROM retired r "
            "JOIN urls u ON u.id = r.url LEFT JOIN pages p ON p.id = r.url "
            "WHERE u.document IS NOT r.document AND p.document IS NOT r.document)"
        )
        self._db.execute("DELETE FROM retired")
        self.commit()
        self._db.executescript("PRAGMA incremental_vacuum")
