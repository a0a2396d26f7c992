"""Other engines, each built from (url, title, text) and queried for the top ten URLs."""

import re
import shutil

import Stemmer
import tantivy
from whoosh import analysis, fields, index, qparser


def split_words(query):
    return re.findall(r"\w+", query.lower())


def recreate_directory(directory):
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    return str(directory)


class Tantivy:
    def __init__(self, pages, directory):
        schema = tantivy.SchemaBuilder()
        schema.add_text_field("url", stored=True, tokenizer_name="raw")
        schema.add_text_field("title", stored=True, tokenizer_name="en_stem")
        schema.add_text_field("body", tokenizer_name="en_stem")
        self.index = tantivy.Index(schema.build(), recreate_directory(directory))
        writer = self.index.writer(heap_size=256_000_000)
        for url, title, text in pages:
            writer.add_document(tantivy.Document(url=url, title=title, body=text))
        writer.commit()
        writer.wait_merging_threads()
        self.index.reload()
        self.searcher = self.index.searcher()

    def run(self, query, title_weight=2):
        """The total, and ten URLs and titles, for a query in Tantivy's own syntax."""
        parsed = self.index.parse_query(query, ["title", "body"], {"title": title_weight})
        result = self.searcher.search(parsed, 10)
        results = [self.searcher.doc(address) for _, address in result.hits]
        return result.count, [(page["url"][0], page["title"][0]) for page in results]

    def search(self, query, title_weight):
        plain = " ".join(split_words(query))
        return [url for url, _ in self.run(plain, title_weight)[1]] if plain else []


_stemmer = Stemmer.Stemmer("english")


def stem_word(word):
    return _stemmer.stemWord(word)


class Whoosh:
    def __init__(self, pages, directory):
        # Snowball, as Whoosh's own stemmer is faulty, and words split at dots, as the others do.
        analyzer = analysis.StemmingAnalyzer(expression=r"\w+", stemfn=stem_word)
        text = {"analyzer": analyzer}
        schema = fields.Schema(
            url=fields.STORED, title=fields.TEXT(stored=True, **text), body=fields.TEXT(**text)
        )
        self.index = index.create_in(recreate_directory(directory), schema)
        with self.index.writer(limitmb=512) as writer:
            for url, title, body in pages:
                writer.add_document(url=url, title=title, body=body)
        self.searcher = self.index.searcher()

    def run(self, query, title_weight=2):
        parser = qparser.MultifieldParser(
            ["title", "body"], self.searcher.schema, {"title": title_weight}, group=qparser.OrGroup
        )
        hits = self.searcher.search(parser.parse(query), limit=10)
        return len(hits), [(hit["url"], hit["title"]) for hit in hits]

    def search(self, query, title_weight):
        return [url for url, _ in self.run(" ".join(split_words(query)), title_weight)[1]]
