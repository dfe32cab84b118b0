"""Tells whether an answer sorts the reference's rows the opposite way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import correlation

from sqlglot import exp

from assay.sql.compare.forms.fields import Field, Kind, Table
from assay.sql.compare.sorting import visible_sort

ROWS_BEYOND_CHANCE = 4
MIRRORED = -0.95


@dataclass(frozen=True)
class _Key:
    """The first key of an ORDER BY."""

    is_descending: bool
    position: int | None  # Of the result's column, where it shows the key.
    signature: frozenset[str]


def is_reversed(
    ours: Table,
    our_tree: exp.Expr,
    theirs: Table,
    their_tree: exp.Expr | None,
    column_map: Mapping[int, int],
) -> bool:
    """Without `their_tree`, the answer's rows alone must show it."""
    key = _first_key(our_tree, ours.fields)
    if key is None or len(ours.rows) < 2:
        return False
    if key.position is not None and len(set(map(repr, ours.column(key.position)))) < 2:
        return False
    if their_tree is not None:
        if (other := _first_key(their_tree, theirs.fields)) is None:
            return False
        is_shown_alike = (
            key.position is not None
            and other.position is not None
            and column_map.get(key.position) == other.position
        )
        is_same_key = is_shown_alike or key.signature == other.signature
        if is_same_key and key.is_descending != other.is_descending:
            return True
    if len(ours.rows) < ROWS_BEYOND_CHANCE:
        return False
    return any(_is_mirror(ours.column(i), theirs.column(j)) for i, j in column_map.items())


def _is_mirror(ours: Sequence[object], theirs: Sequence[object]) -> bool:
    """Whether distinct values come in the opposite order, but for a few, such as tied ones."""
    places = {repr(cell): n for n, cell in enumerate(ours)}
    if len(places) < len(ours) or places.keys() != set(map(repr, theirs)):
        return False
    moved = [places[repr(cell)] for cell in theirs]
    return correlation(moved, list(range(len(moved)))) < MIRRORED


def _first_key(tree: exp.Expr, fields: Sequence[Field]) -> _Key | None:
    if (query := visible_sort(tree)) is None:
        return None
    ordered = query.args["order"].expressions[0]
    key, is_descending = ordered.this.unnest(), bool(ordered.args.get("desc"))
    if isinstance(key, exp.Neg):
        key, is_descending = key.this, not is_descending
    position = next((n for n, field in enumerate(fields) if _shows(field, n, key)), None)
    field = Field(label="", origin=0, expressions=(key,)) if position is None else fields[position]
    read = {column.name.casefold() for column in field.columns if field.kind is not Kind.COUNT}
    steps = {n.key for n in field.nodes if isinstance(n, exp.AggFunc | exp.Sub | exp.Window)}
    return _Key(is_descending, position, frozenset(read | steps))


def _shows(field: Field, position: int, key: exp.Expr) -> bool:
    if key.is_int:
        return int(key.name) == position + 1
    if (
        isinstance(key, exp.Column)
        and not key.table
        and key.name.casefold() == field.label.casefold()
    ):
        return True
    return any(each.unalias() == key for each in field.expressions)
