"""The query parser: from query text to a tree of query nodes."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import NamedTuple

from index_store.analysis.tokenizer import find_last_token, has_tokens, tokenize_with_offsets
from index_store.errors import UsageError

MAX_QUERY_LENGTH = 4096
MAX_NESTING = 32
MIN_NATURAL_LANGUAGE_WORDS = 12
FILTERS = ("site", "path", "lang", "type")
DATE_FILTERS = ("after", "before")
_FILTER_FIELDS = FILTERS + DATE_FILTERS


class TextKind(StrEnum):
    PLAIN = auto()
    IMPLICIT_PHRASE = auto()
    PHRASE = auto()
    PREFIX = auto()


@dataclass(frozen=True, slots=True)
class TextQuery:
    """Unanalyzed query text."""

    text: str
    kind: str = TextKind.PLAIN
    """PLAIN matches any token. IMPLICIT_PHRASE and PHRASE match all of them, consecutively."""
    in_title: bool = False
    is_exact: bool = False
    """Whether it is exempt from spelling correction."""


@dataclass(frozen=True, slots=True)
class FilterQuery:
    name: str
    value: str


@dataclass(frozen=True, slots=True)
class PageIdsQuery:
    page_ids: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class NotQuery:
    operand: QueryNode


@dataclass(frozen=True, slots=True)
class AndQuery:
    operands: tuple[QueryNode, ...]


@dataclass(frozen=True, slots=True)
class OrQuery:
    operands: tuple[QueryNode, ...]


type QueryNode = TextQuery | FilterQuery | PageIdsQuery | NotQuery | AndQuery | OrQuery


@dataclass(slots=True)
class ParsedQuery:
    texts: list[TextQuery]
    """The clauses that contribute to the score: all but the negated ones."""
    condition: QueryNode | None = None
    """The condition that a page must satisfy. None matches any scored term."""
    is_natural_language: bool = False
    """Whether the query is a long passage whose only syntax is quotation marks."""


class _Token(NamedTuple):
    raw_text: str
    kind: str
    """An operator, a parenthesis, "filter", or a TextKind."""
    modifier: str = ""
    field: str = ""
    text: str = ""


_QUOTES = '"“”„«»＂'
_SYNTAX = re.compile(rf"[{_QUOTES}()*:]|(?<!\S)[+-]|\b(?:AND|OR|NOT)\b")
_TOKEN = re.compile(
    rf"""(?P<modifier>[+-](?=[\w({_QUOTES}]))?
    (?:(?P<field>(?i:title|{"|".join(_FILTER_FIELDS)})):(?=[^\s:]))?
    (?:[{_QUOTES}](?P<quoted>[^{_QUOTES}]*)[{_QUOTES}]
      |(?P<bracket>[()])
      |(?P<word>(?:[^\s()]|\([^\s()]*\))+))""",
    re.VERBOSE,
)
_UNFINISHED_DATE_FILTER = re.compile(
    rf"(?<!\S)(?:{'|'.join(DATE_FILTERS)}):[-/\d]{{0,9}}\Z", re.IGNORECASE
)
_OPERATORS = ("AND", "OR", "NOT")


def validate_query(query_text: str) -> str:
    """Check the length of `query_text`, and replace lone surrogates, which argv may contain."""
    if len(query_text) > MAX_QUERY_LENGTH:
        raise UsageError(
            f"The query has {len(query_text):,} characters, and the limit is {MAX_QUERY_LENGTH:,}. "
            "Shorten it."
        )
    return query_text if query_text.isascii() else query_text.encode(errors="replace").decode()


def strip_unfinished_date(query_text: str) -> str:
    """Remove a trailing date filter that is still being typed."""
    return _UNFINISHED_DATE_FILTER.sub("", query_text) if ":" in query_text else query_text


def parse_query(query_text: str, has_literal_match: Callable[[str], bool]) -> ParsedQuery:
    """Parse `query_text`. Malformed syntax, or syntax that a page contains literally, is text."""
    if not _SYNTAX.search(query_text):
        return ParsedQuery([TextQuery(query_text)])
    tokens = _escape_unbalanced(
        _escape_literals(list(_tokenize_query(query_text)), has_literal_match)
    )
    texts: list[TextQuery] = []
    condition = _Parser(tokens, texts).parse_sequence(in_title=False)
    only_plain = all(
        t.kind in (TextKind.PLAIN, "(", ")") and not t.modifier + t.field for t in tokens
    )
    if only_plain or condition is None or not (texts or _has_positive_clause(condition)):
        return ParsedQuery([TextQuery(query_text)])
    kinds = [token.modifier or token.field or token.kind for token in tokens]
    is_natural_language = kinds.count(TextKind.PLAIN) >= MIN_NATURAL_LANGUAGE_WORDS and set(
        kinds
    ) <= {TextKind.PLAIN, TextKind.PHRASE, "(", ")"}
    return ParsedQuery(_merge_plain_texts(texts), condition, is_natural_language)


def map_texts(
    node: QueryNode, transform: Callable[[TextQuery], QueryNode], *, skip_negated: bool = False
) -> QueryNode:
    if isinstance(node, AndQuery | OrQuery):
        return type(node)(
            tuple(
                map_texts(operand, transform, skip_negated=skip_negated)
                for operand in node.operands
            )
        )
    if isinstance(node, NotQuery) and not skip_negated:
        return NotQuery(map_texts(node.operand, transform))
    return transform(node) if isinstance(node, TextQuery) else node


def replace_word(query_text: str, form: str, replacement: str) -> str:
    """Replace `form` in `query_text`, except in phrases, in filters and after + or -."""

    def replace_in_token(token: re.Match[str]) -> str:
        text = token["word"]
        if not text or token["modifier"] or (token["field"] or "").lower() in _FILTER_FIELDS:
            return token[0]
        spans = {
            (word.start, word.end)
            for word in tokenize_with_offsets(text)
            if word.surface_form == form
        }
        for start, end in sorted(spans, reverse=True):
            text = text[:start] + replacement + text[end:]
        return token[0].removesuffix(token["word"]) + text

    return _TOKEN.sub(replace_in_token, query_text)


def _tokenize_query(query_text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(query_text):
        modifier, name = match["modifier"] or "", (match["field"] or "").lower()
        text = match["word"] or match["quoted"] or ""
        if match["bracket"] == ")" or (match["bracket"] and name not in _FILTER_FIELDS):
            yield _Token(match[0], match["bracket"], modifier, name)
        elif match[0] in _OPERATORS:
            yield _Token(text, text)
        elif name in _FILTER_FIELDS and text:
            yield _Token(match[0], "filter", modifier, name, text)
        elif not has_tokens(text):
            yield _to_plain_token(_Token(match[0], ""))
        elif match["quoted"]:
            yield _Token(match[0], TextKind.PHRASE, modifier, name, text)
        elif text.endswith("*") and text[-2] != "*":
            yield _Token(match[0], TextKind.PREFIX, modifier, name, text[:-1])
        else:
            yield _Token(match[0], TextKind.PLAIN, modifier, name, text)


def _to_plain_token(token: _Token) -> _Token:
    return _Token(token.raw_text, TextKind.PLAIN, text=token.raw_text)


def _escape_literals(
    tokens: list[_Token], has_literal_match: Callable[[str], bool]
) -> list[_Token]:
    """Treat an operator as text if a page contains it with its context, as in `rm -rf`."""
    result = []
    for index, token in enumerate(tokens):
        if token.kind in (*_OPERATORS, TextKind.PREFIX) or token.modifier or token.field:
            last = index + (token.kind in _OPERATORS or index == 0)
            context = " ".join(
                neighbor.raw_text for neighbor in tokens[max(index - 1, 0) : last + 1]
            )
            if has_literal_match(context):
                token = _to_plain_token(token)
        result.append(token)
    return result


def _escape_unbalanced(tokens: list[_Token]) -> list[_Token]:
    """Treat unbalanced parentheses, and operators that lack an operand, as text."""
    open_indexes: list[int] = []
    unbalanced = []
    for index, token in enumerate(tokens):
        if token.kind == "(":
            open_indexes.append(index)
            if len(open_indexes) > MAX_NESTING:
                unbalanced.append(open_indexes.pop())
        elif token.kind == ")":
            if open_indexes:
                open_indexes.pop()
            else:
                unbalanced.append(index)
    for index in unbalanced + open_indexes:
        tokens[index] = _to_plain_token(tokens[index])
    for index in reversed(range(len(tokens))):
        kind = tokens[index].kind
        after = tokens[index + 1].kind if index + 1 < len(tokens) else ")"
        before = tokens[index - 1].kind if index else "("
        if kind in _OPERATORS and (
            after in (")", "AND", "OR", kind) or (kind != "NOT" and before == "(")
        ):
            tokens[index] = _to_plain_token(tokens[index])
    return tokens


class _Clause(NamedTuple):
    node: QueryNode | None
    required: bool


class _Parser:
    """Precedence, from highest to lowest: NOT, AND, OR, then whitespace between clauses."""

    def __init__(self, tokens: list[_Token], texts: list[TextQuery]) -> None:
        self._tokens = tokens[::-1]
        self._texts = texts
        self._operator_count = 0

    def _accept(self, kind: str) -> bool:
        is_match = bool(self._tokens) and self._tokens[-1].kind == kind
        if is_match:
            self._tokens.pop()
            self._operator_count += kind in _OPERATORS
        return is_match

    def parse_sequence(self, *, in_title: bool) -> QueryNode | None:
        clauses = []
        while self._tokens and not self._accept(")"):
            clauses.append(self._parse_or(in_title))
        clauses = list(dict.fromkeys(clauses))
        required = [node for node, required in clauses if node and required]
        optional = [node for node, required in clauses if node and not required]
        if optional and not any(map(_contains_text, required)):
            required.append(OrQuery(tuple(optional)))
        return AndQuery(tuple(required)) if required else None

    def _parse_or(self, in_title: bool) -> _Clause:
        clauses = [self._parse_and(in_title)]
        while self._accept("OR"):
            clauses.append(self._parse_and(in_title))
        if len(clauses) == 1:
            return clauses[0]
        return _Clause(
            _combine_clauses(OrQuery, clauses), all(clause.required for clause in clauses)
        )

    def _parse_and(self, in_title: bool) -> _Clause:
        clauses = [self._parse_unary(in_title)]
        while self._accept("AND"):
            clauses.append(self._parse_unary(in_title))
        return (
            clauses[0] if len(clauses) == 1 else _Clause(_combine_clauses(AndQuery, clauses), True)
        )

    def _parse_unary(self, in_title: bool) -> _Clause:
        negated = self._accept("NOT")
        token = self._tokens.pop()
        in_title = in_title or token.field == "title"
        text_count, operators = len(self._texts), self._operator_count
        node: QueryNode | None
        if token.kind == "(":
            node = self.parse_sequence(in_title=in_title)
        elif token.kind == "filter":
            node = FilterQuery(token.field, token.text)
        elif not has_tokens(token.text):
            node = None
        elif (
            token.kind == TextKind.PREFIX
            and (last := find_last_token(token.text))
            and last.position
        ):
            # As in `hong-ko*`.
            leading_words = TextQuery(
                token.text[: last.start], TextKind.IMPLICIT_PHRASE, in_title, is_exact=True
            )
            self._texts += [
                leading_words,
                TextQuery(token.text[last.start :], TextKind.PREFIX, in_title),
            ]
            node = AndQuery(tuple(self._texts[-2:]))
        else:
            kind = (
                TextKind.IMPLICIT_PHRASE
                if token.kind == TextKind.PLAIN and (token.modifier or in_title)
                else token.kind
            )
            node = TextQuery(
                token.text, kind, in_title, token.modifier == "+" or kind == TextKind.PHRASE
            )
            self._texts.append(node)
        if node and negated != (token.modifier == "-"):
            del self._texts[text_count:]
            node = NotQuery(map_texts(node, _require_all_tokens))
        required = bool(negated or token.modifier or token.field or token.kind == TextKind.PHRASE)
        self._operator_count += required
        # Parentheses that contain no operator do not make a clause required.
        return _Clause(node, self._operator_count > operators)


def _require_all_tokens(node: QueryNode) -> QueryNode:
    return (
        replace(node, kind=TextKind.IMPLICIT_PHRASE)
        if isinstance(node, TextQuery) and node.kind == TextKind.PLAIN
        else node
    )


def _combine_clauses(
    operator: type[AndQuery | OrQuery], clauses: list[_Clause]
) -> QueryNode | None:
    operands = tuple(dict.fromkeys(_require_all_tokens(node) for node, _ in clauses if node))
    return operator(operands) if operands else None


def _contains_text(node: QueryNode) -> bool:
    if isinstance(node, AndQuery | OrQuery):
        return any(map(_contains_text, node.operands))
    return isinstance(node, TextQuery)


def _has_positive_clause(node: QueryNode) -> bool:
    """Return whether `node` has a clause that is not negated."""
    return (
        any(map(_has_positive_clause, node.operands))
        if isinstance(node, AndQuery | OrQuery)
        else type(node) is not NotQuery
    )


def _merge_plain_texts(texts: list[TextQuery]) -> list[TextQuery]:
    """Concatenate adjacent PLAIN clauses, so that proximity is scored across them."""
    result: list[TextQuery] = []
    for text in texts:
        if result and text.kind == result[-1].kind == TextKind.PLAIN:
            text = TextQuery(f"{result.pop().text} {text.text}")
        result.append(text)
    # Deduplicate, as each repeated phrase or prefix would be evaluated again.
    return list(dict.fromkeys(result))
