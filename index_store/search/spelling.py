"""Spelling correction and query completion from the indexed surface forms."""

import math
import re
from collections import Counter

from index_store.analysis.tokenizer import is_cjk
from index_store.search.terms import get_trailing_prefix, look_up_term
from index_store.search.vocabulary import Vocabulary

_EDIT_COST = 5.0
"""The log-likelihood penalty per edit: one edit offsets a document frequency e**5 times higher."""


def correct_term(reader: Vocabulary, form: str) -> str | None:
    """Return the most likely indexed word of which `form` is a misspelling, or None."""
    if len(form) < 3 or is_cjk(form) or sum(map(str.isalpha, form)) < len(form) * 0.6:
        return None
    max_edits = 1 if len(form) <= 5 else 2
    likelihoods: dict[str, float] = {}
    for dictionary in reader.dictionaries:
        for word, edits in dictionary.iter_similar_forms(form, max_edits):
            if word in likelihoods:
                continue
            # Never correct digits: a different number is not a typo.
            if re.sub(r"\D", "", word) == re.sub(r"\D", "", form):
                cost = _EDIT_COST * edits + _compute_typo_cost(form, word)
                likelihoods[word] = math.log(look_up_term(reader, word).doc_freq or 1) - cost
    return max(sorted(likelihoods), key=likelihoods.__getitem__, default=None)


def _compute_typo_cost(typo: str, word: str) -> float:
    """Penalize substitutions and insertions: each is less likely than a swap or an omission."""
    return 0.0 if len(word) > len(typo) or sorted(word) == sorted(typo) else 2.0


def complete_query(reader: Vocabulary, query_text: str, limit: int) -> list[str]:
    """Return up to `limit` completions of the last word of `query_text`, most frequent first."""
    prefix = get_trailing_prefix(query_text) if query_text[-1:].strip() else ""
    tail = re.search(rf"{re.escape(prefix)}([._]*)$", query_text, re.IGNORECASE)
    if not prefix or not tail:
        return []
    doc_freqs: Counter[str] = Counter()
    for dictionary in reader.dictionaries:
        doc_freqs.update(dict(dictionary.iter_completions(prefix + tail[1], limit)))
    ranked = sorted(doc_freqs, key=lambda word: (-doc_freqs[word], word))
    words = [word for word in ranked if word not in reader.stop_words]
    return [query_text[: tail.start()] + word for word in words[:limit]]
