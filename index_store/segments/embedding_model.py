"""The index's copy of its embedding model, in the segment file format.

A model id is the model's name or directory, "@", and the checksum that names this file.
"""

from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np

from index_store.errors import DamagedIndexError
from index_store.segments.arrays import Array
from index_store.segments.bytes_array import BytesArray
from index_store.segments.segment_file import (
    SEGMENT_SUFFIX,
    compute_file_name,
    map_segment_file,
    write_segment_file,
)
from index_store.semantic.tokenizer import Tokenizer, TokenizerConfig, replace_punctuation
from index_store.store.atomic import sync_path
from index_store.store.paths import MODELS
lazy from index_store.semantic.model2vec import load_source_model

MAX_DIMENSIONS = 256
"""Model2Vec orders dimensions by variance, so the others add little."""
_BATCH_ROWS = 2**14


class EmbeddingModel:
    def __init__(self, directory: Path, model_id: str) -> None:
        self.path = get_model_path(directory, model_id)
        try:
            self.content, arrays = map_segment_file(self.path)
            self._config = msgspec.json.decode(arrays["config"].data, type=TokenizerConfig)
            self._tokens = BytesArray.from_arrays(arrays, "tokens")
            self._log_probabilities = arrays["log_probabilities"].data
            self._scales = arrays["scales"]
            self._table = arrays["table"].reshape(len(self._scales), -1)
        except FileNotFoundError:
            raise self._make_error("missing") from None
        except DamagedIndexError, KeyError, ValueError, msgspec.DecodeError:
            raise self._make_error("damaged") from None
        self._tokenizer = self._make_tokenizer(self._find_token)

    def _make_error(self, problem: str) -> DamagedIndexError:
        return DamagedIndexError(f"The model {self.path} is {problem}. Run: sitesift reindex")

    def require_intact(self) -> None:
        if compute_file_name([self.content]) != self.path.name:
            raise self._make_error("damaged: its checksum is wrong")

    def _find_token(self, token: str) -> int | None:
        return token_id if (token_id := self._tokens.find(token.encode())) >= 0 else None

    def _make_tokenizer(self, find_token: Callable[[str], int | None]) -> Tokenizer:
        return Tokenizer(self._config, find_token, self._log_probabilities)

    def load_tokenizer(self) -> Tokenizer:
        """Return a tokenizer with the vocabulary in memory: slow to load, but fast to use."""
        tokens = self._tokens.decode_range(0, len(self._tokens))
        return self._make_tokenizer(dict(zip(tokens, range(len(tokens)), strict=True)).get)

    def encode_words(self, text: str) -> list[tuple[str, list[int]]]:
        """Return each word of a short `text`, with its token ids."""
        words = replace_punctuation(text.encode(errors="replace")).decode().split()
        return [(word, self._tokenizer.encode_word(word)) for word in words]

    def get_vectors(self, token_ids: Array) -> Array:
        vectors: Array = self._table.take(token_ids, axis=0).astype(np.float32)
        vectors *= self._scales.take(token_ids)[:, None]
        return vectors


def get_model_name(model_id: str) -> str:
    return model_id.rpartition("@")[0]


def get_model_path(directory: Path, model_id: str) -> Path:
    return directory / MODELS / Path(model_id.rpartition("@")[2] + SEGMENT_SUFFIX).name


def install_model(directory: Path, name: str) -> str:
    """Store the model `name` in the index with 8-bit weights, and return its id."""
    source = load_source_model(name)
    by_token = {t.encode(): row for row, t in enumerate(source.tokens) if t.isprintable() and t}
    tokens = sorted(by_token)
    rows = np.array([by_token[token] for token in tokens], np.int64)
    tables, scales = [], []
    for batch in np.split(rows, range(_BATCH_ROWS, len(rows), _BATCH_ROWS)):
        vectors = source.embeddings[source.mapping[batch], :MAX_DIMENSIONS].astype(np.float32)
        vectors = np.nan_to_num(vectors * source.weights[batch, None], posinf=0, neginf=0)
        scales.append(np.abs(vectors).max(axis=1) / 127)
        vectors /= np.maximum(scales[-1], 1e-30)[:, None]
        tables.append(vectors.round().astype(np.int8).ravel())
    (directory / MODELS).mkdir(exist_ok=True)
    sync_path(directory)
    path = write_segment_file(
        {
            "config": np.frombuffer(msgspec.json.encode(source.config), np.uint8),
            **BytesArray.from_strings(tokens).to_arrays("tokens", searchable=True),
            "log_probabilities": source.log_probabilities[rows],
            "scales": scales,
            "table": tables,
        },
        [directory / MODELS],
    )
    return f"{name}@{path.stem}"


def delete_unused_models(directory: Path, model_id: str) -> None:
    for path in (directory / MODELS).glob(f"*{SEGMENT_SUFFIX}*"):
        if path != get_model_path(directory, model_id):
            path.unlink()
