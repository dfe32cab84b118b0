"""The words of a label, and which labels of two lists say the same thing."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache

from assay.sql.engines import dialect

Words = frozenset[str]

_TOKEN = re.compile(r"[^\W\d_]+|\d+(?:\.\d+)?|[%<>]|(?<=\d)\+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_CENTURY = re.compile(r"\b19(?=[3-9]0'?s\b)")  # The one that "70s" leaves out.
_FILLER = dialect.words("""
    a an and are as at be by did do does for from had has have how i in is it me of on or our
    per show than that the their there to total was we were what which who with
""")
# The first word of each line stands for the others.
_SYNONYMS = """
count cnt num number many
avg average mean
min minimum lowest smallest cheapest shortest earliest fewest least lightest
max maximum highest largest biggest longest latest greatest priciest costliest heaviest most
percent pct perc percentage %
not no non never without none
< under below less fewer
> over above more + plus
high large big
low small
medium mid middle moderate
repeat returning recurring repeated multiple multi
single once onetime
other rest else
origin source
destination dest
success successful succeeded
failure fail failed
finished ended
sender sent
receiver received recipient
month mon mth
quarter qtr
year yr
2 two
3 three
4 four
5 five
6 six
7 seven
8 eight
9 nine
"""
_CANONICAL = {word: line.split()[0] for line in _SYNONYMS.splitlines() for word in line.split()}
_SCALE = frozenset({"high", "low", "medium", "repeat", "single", "min", "max", "<", ">"})
QUALIFIERS = frozenset({"not", "<", ">", "very", "before", "after"})
OPPOSITES = [
    ("min", "max"),
    ("first", "last"),
    ("oldest", "newest"),
    ("oldest", "youngest"),
    ("fastest", "slowest"),
    ("best", "worst"),
    ("start", "end"),
    ("<", ">"),
    ("before", "after"),
    ("origin", "destination"),
    ("departure", "arrival"),
    ("sender", "receiver"),
    ("success", "failure"),
    ("winner", "loser"),
    ("win", "loss"),
    ("male", "female"),
    ("gross", "net"),
    ("debit", "credit"),
]
_THE_REST = dialect.words("""
    other not outside foreign international abroad oversea elsewhere remaining remainder misc
    miscellaneous regular standard normal ordinary
""")
_TRUTH = {"yes": True, "y": True, "true": True, "t": True, "1": True}
_TRUTH |= {"no": False, "n": False, "false": False, "f": False, "0": False}
_NEGATING_PREFIX = re.compile(r"(?:un|non|in(?=activ|valid|complet|eligib)|dis(?=abl))(\w{4,})")
_PLACEHOLDER = re.compile(
    r"\W*(unknown|unspecified|unassigned|uncategori[sz]ed|missing|none|n/?a|(no|not) \w.*|)\W*",
    re.IGNORECASE,
)
_TOTAL = re.compile(
    r"\W*((\w+ )?totals?( \(?(all|for all|of all)\b.*| \w+)?|overall( \w+)?|all( \w+){0,2}|sum"
    r"|combined|everything|everyone|(world|company)[ -]?(wide)?|(full|whole) year)\W*",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def sequence(text: str) -> tuple[str, ...]:
    """The words in order, in the singular, with one spelling for each set of synonyms."""
    text = re.sub(r"(?i)\bone[ _-](time|off)\b", "once", _CAMEL_HUMP.sub(" ", text))
    text = re.sub(r"(?i)\bin[ _-]progress\b", "ongoing", _CENTURY.sub("", text))
    words = (_singular(word) for word in _TOKEN.findall(text.casefold()))
    return tuple(_CANONICAL.get(word, word) for word in words)


def words_of(text: str) -> Words:
    return frozenset(sequence(text)) - _FILLER


def _singular(word: str) -> str:
    if len(word) < 3 or word in _FILLER or word.endswith(("ss", "us", "is")) or word == "yes":
        return word
    return re.sub(r"ies$", "y", word) if word.endswith("ies") else word.removesuffix("s")


def is_placeholder(label: str) -> bool:
    """Whether it is what a query writes in the place of NULL."""
    return bool(_PLACEHOLDER.fullmatch(label))


def is_the_rest(label: str) -> bool:
    """Whether it stands for all that the other labels do not: "Other", or "Outside France"."""
    return not meaning(label).isdisjoint(_THE_REST)


def is_total(cell: object) -> bool:
    return isinstance(cell, str) and bool(_TOTAL.fullmatch(cell.replace("_", " ")))


def meaning(label: str) -> Words:
    """A label's words, with "unpaid" read as "not paid"."""
    found: set[str] = set()
    for word in words_of(label) or sequence(label):
        negated = (
            _NEGATING_PREFIX.fullmatch(word) if not word.startswith(("unit", "under")) else None
        )
        found |= {"not", negated[1]} if negated else {word}
    return frozenset(found)


def truth(label: object, subject: Words) -> bool | None:
    """Whether a label says yes or no: "Y", or "Not shipped" where the subject is "shipped"."""
    if not isinstance(label, str):
        return {0: False, 1: True}.get(label)  # type: ignore[call-overload,no-any-return]
    if (known := _TRUTH.get(label.strip().casefold())) is not None:
        return known
    words = meaning(label)
    return "not" not in words if (words - {"not"}) & subject else None


def correspond(ours: Collection[str], theirs: Collection[str]) -> dict[str, str]:
    """For each of our labels, the one of theirs that says the same, where only one does."""
    left = {label: meaning(label) for label in ours}
    right = {label: meaning(label) for label in theirs}
    found = {label: label for label in ours if label in right}
    _pair_off(left, right, found, frozenset.__eq__)
    left, right = _distinctive(left), _distinctive(right)
    for rule in (frozenset.__eq__, _one_elaborates):
        _pair_off(left, right, found, rule)
    spelled = (_distinctive({label: _as_spelled(label) for label in s}) for s in (ours, theirs))
    _pair_off(next(spelled), next(spelled), found, _one_abbreviates)
    initials = ({label: _initials(label) for label in side} for side in (ours, theirs))
    _pair_off(next(initials), next(initials), found, _one_spells_out)
    return found


def could_be_synonyms(one: str, other: str) -> bool:
    """False where the words themselves show a difference: "low" and "medium", or two numbers."""
    a, b = meaning(one), meaning(other)
    marked = [words & _SCALE or {word for word in words if word[0].isdigit()} for words in (a, b)]
    return not all(marked) and not (a & b and ("not" in a) != ("not" in b))


def _pair_off(
    left: Mapping[str, Words],
    right: Mapping[str, Words],
    found: dict[str, str],
    agree: Callable[[Words, Words], bool],
) -> None:
    free = right.keys() - set(found.values())
    pairs = [(a, b) for a in left.keys() - found.keys() for b in free if agree(left[a], right[b])]
    found |= {a: b for a, b in pairs if sum(a == c or b == d for c, d in pairs) == 1}


def _as_spelled(label: str) -> Words:
    return frozenset(_TOKEN.findall(label.casefold())) | meaning(label) & {"not"}


def _initials(label: str) -> Words:
    """{"HD"} for "HD", and {"hd"} for "High definition"."""
    parts = _TOKEN.findall(label)
    if len(parts) == 1 and label.isalpha() and label.isupper():
        return frozenset(parts)
    is_phrase = len(parts) > 1 and all(map(str.isalpha, parts)) and "not" not in meaning(label)
    return frozenset(["".join(part[0] for part in parts).lower()] if is_phrase else [])


def _one_spells_out(a: Words, b: Words) -> bool:
    return a != b and a == {each.swapcase() for each in b}


def _distinctive(labels: Mapping[str, Words]) -> dict[str, Words]:
    shared = frozenset.intersection(*labels.values()) if len(labels) > 1 else frozenset()
    return {label: words - shared or words for label, words in labels.items()}


def _one_elaborates(a: Words, b: Words) -> bool:
    """As "Short (under 3 minutes)" does "short". "Not short" and "over 3" say something else."""
    short, long = sorted((a, b), key=len)
    is_number = all(word[0].isdigit() or word in QUALIFIERS for word in short)
    added = long - short
    if is_number and (added & QUALIFIERS or any(word[0].isdigit() for word in added)):
        return False
    return bool(short) and short <= long and not added & {"not", "very"}


def _one_abbreviates(a: Words, b: Words) -> bool:
    return ("not" in a) == ("not" in b) and (_abbreviates(a, b) or _abbreviates(b, a))


def _abbreviates(short: Words, long: Iterable[str]) -> bool:
    return len(short) == 1 and any(
        start.isalpha() and word.startswith(start) for start in short for word in long
    )
