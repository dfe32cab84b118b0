"""Holds an answer to its own labels: the column that says it is the measure must be it."""

from collections import Counter
from collections.abc import Mapping, Sequence

from sqlglot import exp

from assay.core.verdicts import Form
from assay.sql.compare.forms import units
from assay.sql.compare.forms.fields import Field, Kind, Table
from assay.sql.compare.forms.question import Question, names_a_ratio
from assay.sql.compare.forms.words import OPPOSITES, Words
from assay.sql.compare.tolerance import is_number

_POLES = frozenset(word for pair in OPPOSITES for word in pair)
_UNITS = frozenset({"percent", "fraction"})
_EXTREMES = {Kind.MINIMUM, Kind.MAXIMUM}
_STATISTICS = frozenset({"avg", "min", "max", "median"})


def makes_a_claim(words: Words) -> bool:
    """Whether a label with these words can be wrong even on a result's only column."""
    return not words.isdisjoint(_POLES | _UNITS | units.WORDS | {"avg"})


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
        is_untrue = _contradicts(one, other) or _calls_a_sum_an_average(one, other)
        return is_crossed(i, j) or is_untrue or _misstates_unit(one, other, question)

    def is_permitted(i: int, j: int) -> bool:
        if units.is_another_unit(ours[i], theirs[j], question):
            return False
        return ours[i].words == theirs[j].words or not misleads(i, j)

    return [[j for j in columns if is_permitted(i, j)] for i, columns in enumerate(by_label)]


def _unshared(each: Sequence[Words]) -> list[Words]:
    uses = Counter(word for words in each for word in words)
    return [frozenset(word for word in words if uses[word] == 1) for words in each]


def rival(
    ours: Table, theirs: Table, column_map: Mapping[int, int], question: Question
) -> tuple[int, int] | None:
    """A reference column, and a spare answer column that a reader would take for it."""
    unused = [
        j for j, field in enumerate(theirs.fields) if not (j in column_map.values() or field.is_id)
    ]
    spare = [j for j in unused if _holds_numbers(theirs, j)]
    for i, j in column_map.items():
        field, chosen = ours.fields[i], theirs.fields[j]
        if field.is_id or field.reads_a_date or chosen.form:
            continue
        if not _holds_numbers(ours, i):
            for k in unused:
                if k not in spare and _takes_its_name(theirs.fields[k], chosen, field):
                    return i, k
            continue
        wanted = _terms(field) | question.words if field.is_measure else field.terms
        for k in spare:
            if _outbids(theirs.fields[k], chosen, field, wanted):
                return i, k
    return None


def _holds_numbers(table: Table, position: int) -> bool:
    cells = (row[position] for row in table.rows[:20])
    return table.fields[position].is_measure or any(map(is_number, cells))


def _takes_its_name(other: Field, chosen: Field, field: Field) -> bool:
    """As `name AS manager, manager_name AS shop` does."""
    claim = other.words - {"name"}
    is_renamed = all(column.name.casefold() != other.label.casefold() for column in other.columns)
    is_unrelated = bool(chosen.words) and chosen.words.isdisjoint(field.terms)
    return bool(claim) and claim <= field.words and is_renamed and is_unrelated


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


def _calls_a_sum_an_average(ours: Field, theirs: Field) -> bool:
    is_sum = theirs.kind is Kind.SUM and not any(isinstance(n, exp.Binary) for n in theirs.nodes)
    says_average = "avg" in theirs.words - ours.terms and theirs.words.isdisjoint({"<", ">"})
    return is_sum and says_average and ours.kind is Kind.SUM


def _contradicts(ours: Field, theirs: Field) -> bool:
    claim = _claims(theirs)
    said = _claims(ours) | ({ours.kind} if ours.kind in _EXTREMES else set())
    if ours.kind not in _EXTREMES and not (ours.is_measure or ours.is_stored or ours.is_condition):
        return False
    if ("not" in claim) != ("not" in said):
        return False
    return any(
        one in said and other in claim and one not in claim and other not in said
        for pair in OPPOSITES
        for one, other in (pair, pair[::-1])
    )
