"""Models in Model2Vec's format: a tiny generated one, and real ones from Hugging Face."""

import json
import string

import numpy as np

from index_store.errors import SitesiftError
from index_store.semantic.model2vec import load_source_model
from support.requirements import report_missing

SMALL_MODEL = "minishlab/potion-base-8M"
SYNONYMS = [
    ("car", "automobile"),
    ("repair", "mend"),
    ("doctor", "physician"),
    ("fee", "price"),
    ("ocean", "sea"),
    ("boat", "vessel"),
    ("giraffe", "zebra"),
    ("filler", "padding"),
]


def write_model(directory, *, seed=0, dimensions=96, is_unigram=False, has_mapping=False):
    """Write a model in which only the words of a pair in SYNONYMS are near each other."""
    words = [word for pair in SYNONYMS for word in pair]
    letters = list(string.ascii_lowercase)
    if is_unigram:
        tokens = [f"▁{word}" for word in words] + letters + ["▁"]
        model = {"type": "Unigram", "vocab": [[token, -5.0] for token in tokens]}
    else:
        tokens = words + letters + [f"##{letter}" for letter in letters]
        vocabulary = {token: token_id for token_id, token in enumerate(tokens)}
        model = {"type": "WordPiece", "continuing_subword_prefix": "##", "vocab": vocabulary}
    is_word = np.arange(len(tokens)) < len(words)
    mapping = np.array([n // 2 if is_word[n] else n for n in range(len(tokens))], "<i8")
    weights = np.where(is_word, 1, 0.01).astype("<f4")
    table = np.random.default_rng(seed).normal(size=(len(tokens), dimensions)).astype("<f4")
    if has_mapping:
        tensors = {"embeddings": table, "mapping": mapping, "weights": weights}
    else:
        tensors = {"embeddings": table[mapping] * weights[:, None]}
    directory.mkdir(exist_ok=True)
    _write_safetensors(directory / "model.safetensors", tensors)
    tokenizer = {"model": model, "normalizer": {"type": "BertNormalizer", "lowercase": True}}
    (directory / "tokenizer.json").write_text(json.dumps(tokenizer))
    return directory


def _write_safetensors(path, tensors):
    header, content = {}, b""
    for name, tensor in tensors.items():
        header[name] = {
            "dtype": f"{tensor.dtype.kind.upper()}{tensor.itemsize * 8}",
            "shape": tensor.shape,
            "data_offsets": [len(content), len(content) + tensor.nbytes],
        }
        content += tensor.tobytes()
    encoded = json.dumps(header).encode()
    path.write_bytes(len(encoded).to_bytes(8, "little") + encoded + content)


def require_model(name=SMALL_MODEL):
    """Download the model `name` into the client's cache, or skip the test."""
    try:
        load_source_model(name)
    except SitesiftError as error:
        report_missing(f"the model {name}: {error}")
    return name
