"""Holds an answer to its own labels: the column that says it is the measure must be it."""

from collections import Counter
from collections.abc import Mapping, Sequence

from assay.core.verdicts import Form
from assay.sql.compare.forms.fields import Field, Kind, Table
from assay.sql.compare.forms.question import Question, names_a_ratio
from assay.sql.compare.forms.words import Words
from assay.sql.compare.tolerance import is_number

_OPPOSITES = [
    ("min", "max"),
    ("first", "last"),
    ("oldest", "newest"),
    ("oldest", "youngest"),
    ("fastest", "slowest"),
    ("best", "worst"),
    ("start", "end"),
]
_POLES = frozenset(word for pair in _OPPOSITES for word in pair)
_UNITS = frozenset({"percent", "fraction"})
_EXTREMES = {Kind.MINIMUM, Kind.MAXIMUM}
_STATISTICS = frozenset({"avg", "min", "max", "median"})


def makes_a_claim(words: Words) -> bool:
    """Whether a label with these words can be wrong even on a result's only column."""
    return not words.isdisjoint(_POLES | _UNITS)


def permitted(
    ours: Sequence[Field],
    theirs: Sequence[Field],
    by_label: Sequence[Sequence[int]],
    question: Question,
) -> Sequence[Sequence[int]]:
    """Leaves out each answer column whose label says that it is something else."""
    distinctive = (_unshared(list(map(read, ours))) for read in (_terms, _claims))
    own = [terms | words for terms, words in zip(*distinctive, strict=True)]
    named = [{i for i, terms in enumerate(own) if _claims(field) & terms} for field in theirs]

    def is_crossed(i: int, j: int) -> bool:
        if i in named[j] or not named[j]:
            return False
        is_another_name = all(ours[k].form is Form.JOINED_NAME for k in (i, *named[j]))
        return is_another_name or any(i in others and not others & named[j] for others in named)

    def misleads(i: int, j: int) -> bool:
        one, other = ours[i], theirs[j]
        return is_crossed(i, j) or _contradicts(one, other) or _misstates_unit(one, other, question)

    return [
        [j for j in columns if ours[i].words == theirs[j].words or not misleads(i, j)]
        for i, columns in enumerate(by_label)
    ]


def _unshared(each: Sequence[Words]) -> list[Words]:
    uses = Counter(word for words in each for word in words)
    return [frozenset(word for word in words if uses[word] == 1) for words in each]


def rival(
    ours: Table, theirs: Table, column_map: Mapping[int, int], question: Question
) -> tuple[int, int] | None:
    """A reference column, and a spare answer column that a reader would take for it."""
    spare = [
        j
        for j, field in enumerate(theirs.fields)
        if j not in column_map.values() and _holds_numbers(theirs, j) and not field.is_id
    ]
    for i, j in column_map.items():
        field, chosen = ours.fields[i], theirs.fields[j]
        if not _holds_numbers(ours, i) or field.is_id or field.reads_a_date or chosen.form:
            continue
        wanted = _terms(field) | question.words if field.is_measure else field.terms
        for k in spare:
            if _outbids(theirs.fields[k], chosen, field, wanted):
                return i, k
    return None


def _holds_numbers(table: Table, position: int) -> bool:
    cells = (row[position] for row in table.rows[:20])
    return table.fields[position].is_measure or any(map(is_number, cells))


def _outbids(other: Field, chosen: Field, field: Field, wanted: Words) -> bool:
    claim, rest = _claims(other), _claims(chosen)
    if field.is_aggregate and other.is_aggregate and not chosen.is_aggregate:
        is_incidental = chosen.is_constant or chosen.reads_a_date or chosen.is_id
        if is_incidental or (other.kind is field.kind and not rest & wanted):
            return True
    is_plainer = bool(claim) and claim < rest and not (rest - claim) & wanted
    if len(claim & wanted) <= len(rest & wanted) and not is_plainer:
        return False
    says_so = field.kind in claim or (bool(claim) and claim == field.words)
    says_so |= field.is_share and names_a_ratio(claim)
    is_a_total = field.kind in (None, Kind.SUM, Kind.COUNT)
    is_anonymous = is_a_total and not rest & wanted and len(claim & wanted) > 1
    is_another_statistic = bool(claim & _STATISTICS - wanted)
    return not is_another_statistic and (says_so or is_anonymous or other.kind is field.kind)


def _terms(field: Field) -> Words:
    return field.terms | _claims(field)


def _claims(field: Field) -> Words:
    """The words of its label, with "first" or "oldest" also read as a minimum or a maximum."""
    if field.kind not in _EXTREMES:
        return field.words
    read = frozenset().union(*(Field(label=c.name, origin=0).words for c in field.columns))
    words = field.words - (read & _POLES)  # MAX(first_name) is no minimum.
    if read & {"rank", "ranking", "position", "place", "ago"}:  # The highest rank is the least.
        return words - _POLES
    oldest, youngest = ("max", "min") if "age" in read else ("min", "max")
    poles = {
        "first": "min",
        "last": "max",
        "recent": "max",
        "low": "min",
        "high": "max",
        "newest": youngest,
    }
    poles |= {"oldest": oldest, "youngest": youngest, "expensive": "" if "min" in words else "max"}
    return words | {poles[word] for word in words if poles.get(word)}


def _misstates_unit(ours: Field, theirs: Field, question: Question) -> bool:
    """A fraction labelled as a percent, or the reverse, unless the case itself speaks so."""
    if not theirs.is_share or theirs.words & _UNITS <= ours.words | question.words:
        return False
    return ("percent" in theirs.words) != (theirs.hundreds > 0)


def _contradicts(ours: Field, theirs: Field) -> bool:
    claim = _claims(theirs)
    said = _claims(ours) | ({ours.kind} if ours.kind in _EXTREMES else set())
    if ours.kind not in _EXTREMES and not (ours.is_measure or ours.is_stored):
        return False
    return any(
        one in said and other in claim and one not in claim and other not in said
        for pair in _OPPOSITES
        for one, other in (pair, pair[::-1])
    )
