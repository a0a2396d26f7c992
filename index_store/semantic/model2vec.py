"""Finding and reading a model in Model2Vec's format."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from index_store.errors import SitesiftError, UsageError, make_missing_extra_error
from index_store.semantic.tokenizer import TokenizerConfig

_TENSORS, _TOKENIZER = "model.safetensors", "tokenizer.json"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_DTYPES = {"F": "<f", "I": "<i", "U": "<u"}


class SourceModel(NamedTuple):
    """All but `config` and `embeddings` have one row per token."""

    config: TokenizerConfig
    tokens: list[str]
    log_probabilities: NDArray[Any]
    weights: NDArray[Any]
    mapping: NDArray[Any]
    """The token's row in `embeddings`."""
    embeddings: NDArray[Any]


def load_source_model(name: str) -> SourceModel:
    """`name` is a directory, or a name on Hugging Face."""
    if Path(name).is_dir():
        paths = [Path(name, file) for file in (_TENSORS, _TOKENIZER)]
    elif _HUB_NAME.fullmatch(name):
        paths = _download_files(name)
    else:
        raise UsageError(
            f"The model {name} is not a directory, nor a Hugging Face name such as "
            "minishlab/potion-base-8M. Name another with --model."
        )
    try:
        return _read_model(*paths)
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise SitesiftError(
            f"Can't read {name} as a Model2Vec model: {cause}. "
            f"Give --model a directory that holds {_TENSORS} and {_TOKENIZER}."
        ) from None


def _download_files(name: str) -> list[Path]:
    try:
        import huggingface_hub as hub
    except ImportError:
        raise make_missing_extra_error(f"Downloading {name}", "semantic") from None

    def get_file(file: str) -> Path:
        if isinstance(cached := hub.try_to_load_from_cache(name, file), str):
            return Path(cached)
        # Without a network this fails at once, whereas the download retries for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(name, file))
        return Path(hub.hf_hub_download(name, file))

    try:
        return [get_file(_TENSORS), get_file(_TOKENIZER)]
    except Exception as error:  # the client's errors have no common base class
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise SitesiftError(
            f"Can't download {name} from Hugging Face: {cause}. Check the name and the network, "
            "or copy the model to this machine and name it with --model DIR."
        ) from None


def _read_model(tensor_path: Path, tokenizer_path: Path) -> SourceModel:
    tensors = _map_tensors(tensor_path)
    config, tokens, log_probabilities = _parse_tokenizer(json.loads(tokenizer_path.read_bytes()))
    embeddings = tensors["embeddings"]
    mapping = tensors.get("mapping", np.arange(len(embeddings))).astype(np.int64)
    weights = tensors.get("weights", np.ones(len(mapping))).astype(np.float32)
    if embeddings.ndim != 2 or not embeddings.size:
        raise ValueError(f"embeddings has shape {embeddings.shape}; expected a matrix")
    if not mapping.shape == weights.shape == (len(tokens),):
        raise ValueError(f"it has {len(tokens)} tokens but {len(mapping)} vectors")
    if mapping.min() < 0 or mapping.max() >= len(embeddings):
        raise ValueError(f"mapping is out of range; expected 0 to {len(embeddings) - 1}")
    scores = np.array(log_probabilities, np.float32)
    return SourceModel(config, tokens, scores, weights, mapping, embeddings)


def _map_tensors(path: Path) -> dict[str, NDArray[Any]]:
    """Memory-map a safetensors file: the length of a JSON header, that header, and the data."""
    content = np.asarray(np.memmap(path, np.uint8, "r"))
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    if start > len(content):
        raise ValueError(f"{path.name} is not a safetensors file")
    header = json.loads(content[8:start].tobytes())
    header.pop("__metadata__", None)
    tensors = {}
    for name, tensor in header.items():
        kind, shape = tensor["dtype"], tensor["shape"]
        if kind[0] not in _DTYPES:
            raise ValueError(f"{name} has the unsupported type {kind}")
        dtype, offset = f"{_DTYPES[kind[0]]}{int(kind[1:]) // 8}", tensor["data_offsets"][0]
        values = np.frombuffer(content.data, dtype, math.prod(shape), start + offset)
        tensors[name] = values.reshape(shape)
    return tensors


def _parse_tokenizer(tokenizer: dict[str, Any]) -> tuple[TokenizerConfig, list[str], list[float]]:
    model = tokenizer["model"]
    lowercase = strip_accents = False
    for step in _iter_normalizers(tokenizer.get("normalizer")):
        lowercase |= step["type"] == "Lowercase" or bool(step.get("lowercase"))
        strips = step.get("strip_accents")
        strip_accents |= step["type"] == "StripAccents"
        strip_accents |= bool(step.get("lowercase") if strips is None else strips)
    vocabulary = model["vocab"]
    if model["type"] == "Unigram":
        config = TokenizerConfig(True, "▁", lowercase, strip_accents)
        return config, [token for token, _ in vocabulary], [score for _, score in vocabulary]
    if model["type"] == "WordPiece":
        prefix = model["continuing_subword_prefix"]
        config = TokenizerConfig(False, prefix, lowercase, strip_accents)
        return config, sorted(vocabulary, key=vocabulary.get), [0.0] * len(vocabulary)
    raise ValueError(f"its tokenizer is {model['type']}; expected WordPiece or Unigram")


def _iter_normalizers(normalizer: dict[str, Any] | None) -> Iterator[dict[str, Any]]:
    if normalizer:
        yield normalizer
        for child in normalizer.get("normalizers", ()):
            yield from _iter_normalizers(child)
