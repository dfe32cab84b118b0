"""Colours two queries, and marks the words that only one of them has."""

from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from pygments.lexers.sql import SqlLexer
from pygments.token import STANDARD_TYPES, String

from assay.screens.tags import LONGEST_COLOURED_SQL

_OPTIONAL = ("", "as", "inner", "outer", "asc")  # A query means the same without them.


class _Token(NamedTuple):
    style: str
    text: str
    meaning: str  # Letter case is free, except in quotes. Empty for spacing and semicolons.


def highlight_differences(one: str, other: str) -> tuple[SafeString, SafeString]:
    """Each query as HTML. Where one is absent, nothing in the other is marked."""
    if max(len(one), len(other)) > LONGEST_COLOURED_SQL:
        return escape(one), escape(other)
    ours, theirs = _tokens(one), _tokens(other)
    our_words, their_words = _words(ours), _words(theirs)
    matcher = SequenceMatcher(None, list(our_words.values()), list(their_words.values()))
    our_places, their_places = list(our_words), list(their_words)
    only_ours: set[int] = set()
    only_theirs: set[int] = set()
    for verb, start, end, their_start, their_end in matcher.get_opcodes() if one and other else ():
        if verb != "equal":
            only_ours.update(_spanning(our_places[start:end]))
            only_theirs.update(_spanning(their_places[their_start:their_end]))
    return _html(ours, only_ours), _html(theirs, only_theirs)


def _tokens(sql: str) -> list[_Token]:
    return [
        _Token(
            STANDARD_TYPES.get(kind, ""),
            text,
            text if str(kind).startswith(str(String)) else text.strip().strip(";").casefold(),
        )
        for _, kind, text in SqlLexer().get_tokens_unprocessed(sql.strip())
    ]


def _words(tokens: list[_Token]) -> dict[int, str]:
    return {at: token.meaning for at, token in enumerate(tokens) if token.meaning not in _OPTIONAL}


def _spanning(places: list[int]) -> range:
    return range(places[0], places[-1] + 1) if places else range(0)


def _html(tokens: list[_Token], marked: set[int]) -> SafeString:
    parts = []
    for is_marked, group in groupby(enumerate(tokens), lambda each: each[0] in marked):
        spans = format_html_join("", '<span class="{}">{}</span>', (t[:2] for _, t in group))
        parts.append(format_html("<mark>{}</mark>", spans) if is_marked else spans)
    return mark_safe("".join(parts))
