"""Whether an answer gives the reference's numbers under the name of another unit."""

import re
from collections.abc import Iterable

from assay.sql.compare.forms.fields import Field
from assay.sql.compare.forms.question import Question
from assay.sql.compare.forms.words import words_of

# For each quantity, its units. The spellings of one unit are joined by a bar.
_QUANTITIES = [
    "$|usd|dollar|dollars €|eur|euro|euros £|gbp ¥|jpy|yen cents",
    "mm|millimetres|millimeters cm|centimetres|centimeters metres|meters km|kilometres|kilometers"
    " inches feet|ft miles",
    "ms|millis|milliseconds sec|secs|seconds mins|minutes hrs|hours days weeks",
    "grams kg|kilograms|kilos lb|lbs|pounds tonnes|tons",
    "bytes kb|kilobytes mb|megabytes gb|gigabytes",
]
_UNITS = {
    spelling: (quantity, unit)
    for quantity, line in enumerate(_QUANTITIES)
    for unit in line.split()
    for spelling in unit.split("|")
}
_SIZES = ("thousands", "millions", "billions")
_WORD = re.compile(r"[$€£¥]|[A-Z]?[a-z]+|[A-Z]+")
# "Per 100 km" and "last 30 days" say which rows are meant, and not what the number is in.
_NOT_A_UNIT = re.compile(r"(?i)(per|last|past|within|\d+)[ _]*[a-z]+|[$€£¥] ?\d")

WORDS = words_of(" ".join([*_UNITS, *_SIZES]))


def is_another_unit(ours: Field, theirs: Field, question: Question) -> bool:
    """Only numbers that are equal get this far, so one of the two units is untrue."""
    named = _words([theirs.label] if theirs.words else [])
    if not (theirs.is_measure or theirs.is_stored or theirs.is_rounded) or theirs.reads_a_date:
        return False
    written = _words(re.sub(r"%[,\d.]*[a-z]", " ", text) for text in theirs.texts)
    if not (claims := [_UNITS[word] for word in named + written if word in _UNITS]) and not any(
        size in named for size in _SIZES
    ):
        return False
    is_converted = any(node.is_number and node.to_py() > 9 for node in ours.nodes)
    stored = [] if is_converted else [column.name for column in ours.columns]
    asked = re.findall(r"\bin (?:us )?(\w+)|([$€£¥])", question.text)
    stated = _words([ours.label, *ours.texts, *stored, *map("".join, asked)])
    if theirs.expressions and not any(node.is_number and node.to_py() > 9 for node in theirs.nodes):
        own = _words(column.name for column in theirs.columns)
        if any(size in named and size not in stated + own for size in _SIZES):
            return True
    known = {_UNITS[word] for word in stated if word in _UNITS}
    quantities = {quantity for quantity, _ in known}
    return known.isdisjoint(claims) and any(quantity in quantities for quantity, _ in claims)


def _words(texts: Iterable[str]) -> list[str]:
    found = (_WORD.findall(_NOT_A_UNIT.sub(" ", text)) for text in texts)
    return [word.casefold() for each in found for word in each]
