from contextlib import closing

from index.index_builder import make_url, store_pages

from index_store.catalog.writer import CatalogWriter


def test_updating_a_text_hash_changes_no_other_signature(index_directory):
    store_pages(index_directory, {"page": "otter"})
    with closing(CatalogWriter(index_directory, "a test")) as catalog:
        document_id = catalog.get_record(make_url("page")).document
        catalog.update_text_hash(document_id, 7)
        assert catalog.get_parse_data(document_id).signatures == (0, 7)
