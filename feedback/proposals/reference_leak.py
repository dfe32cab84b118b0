"""Finds a case's reference in other text, whatever its layout, letter case, quotes or aliases."""

import re
import unicodedata
from collections import Counter
from contextlib import suppress

from sqlglot import exp

from assay.core.cases import Case, CaseKind
from assay.sql.errors import QueryRefused
from assay.sql.parsing import parse

SHARE_OF_A_PASTE = 0.9  # Of the reference's words, close together and in any order.
SHORTEST_WRITTEN_REFERENCE = 5  # In words. A shorter one turns up by chance.

_COMMENT = re.compile(r"--[^\n]*|/\*(?:[^*/]|\*(?!/)|/(?!\*))*\*/")
_QUOTE = re.compile(r'["`\[\]]')
_QUALIFIER_OR_ALIAS = re.compile(r"\b[^\W\d]\w*\.(?=[^\W\d]|\*)|\bas\s+\w+")
_OPTIONAL = frozenset({"as", "asc", "inner", "outer"})
_PADDING = frozenset({"select", "from", "where", "and", "true", "limit", "order", "by", "with"})


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold())


def skeleton(sql: str, dialect: str) -> Counter[str]:
    """The words of a query that no rewording of it can do without."""
    aliases: set[str] = set()
    with suppress(QueryRefused):
        tree = parse(sql, dialect)
        aliases = {node.name for node in tree.find_all(exp.TableAlias)}
        aliases -= {table.name for table in tree.find_all(exp.Table) if table.name == table.alias}
        for named in tree.find_all(exp.Alias):
            if named.alias not in {column.name for column in named.find_all(exp.Column)}:
                aliases.add(named.alias)
    dropped = set(words_of(" ".join(aliases)))
    return Counter(word for word in _sql_words(_COMMENT.sub(" ", sql)) if word not in dropped)


class SearchableText:
    def __init__(self, text: str, dialect: str) -> None:
        self._dialect = dialect
        self._prose = f" {' '.join(words_of(text))} "
        # A paste may have comments within it, or be within a comment.
        readings = map(_sql_words, {text, _COMMENT.sub(" ", text)})
        self._readings = [words for words in readings if "select" in words]

    def holds_reference_of(self, case: Case) -> bool:
        if case.kind is CaseKind.TEXT:
            words = words_of(case.text)
            is_long = len(words) >= SHORTEST_WRITTEN_REFERENCE
            return is_long and f" {' '.join(words)} " in self._prose
        return any(
            _holds(words, skeleton(sql, self._dialect))
            for words in self._readings
            for sql in case.references
        )


def is_same_query(one: Counter[str], other: Counter[str]) -> bool:
    """Whether one skeleton is the other, apart from padding such as `AND 1 = 1`."""
    return not other - one and all(word in _PADDING or word.isdigit() for word in one - other)


def _sql_words(text: str) -> list[str]:
    bare = _QUOTE.sub("", unicodedata.normalize("NFKC", text).casefold())
    return [word for word in words_of(_QUALIFIER_OR_ALIAS.sub(" ", bare)) if word not in _OPTIONAL]


def _holds(words: list[str], reference: Counter[str]) -> bool:
    size = reference.total()
    if size < 3:
        return False
    reach = size + size // 2 + 2  # Room for aliases that were written without AS.
    return any(
        (Counter(words[start : start + reach]) & reference).total() >= SHARE_OF_A_PASTE * size
        for start, word in enumerate(words)
        if word in ("select", "with")
    )
