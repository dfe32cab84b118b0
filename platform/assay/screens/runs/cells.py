"""Within the rows that differ, finds the cells to look at. It only guides the eye."""

from collections.abc import Mapping, Sequence
from math import isclose
from typing import Any

from assay.verdicts import Reason

Places = set[tuple[int, int]]  # Row and column.


def differing_cells(evidence: Mapping[str, Any]) -> tuple[Places, Places]:
    """In the expected sample and in the actual one."""
    if evidence.get("reason") != Reason.DIFFERENT_VALUES:
        return set(), set()
    expected, actual = evidence["expected"], evidence["actual"]
    columns = {int(ours): theirs for ours, theirs in evidence["column_map"].items()}
    unequal = {
        (ours, theirs): _unequal(expected["rows"][ours], actual["rows"][theirs], columns)
        for ours in expected["differing"]
        for theirs in actual["differing"]
    }
    pairs = _counterparts({pair: len(found) for pair, found in unequal.items()}, len(columns))
    return (
        {(ours, column) for ours, theirs in pairs for column in unequal[ours, theirs]},
        {(theirs, columns[column]) for ours, theirs in pairs for column in unequal[ours, theirs]},
    )


def missing_columns(evidence: Mapping[str, Any]) -> set[int]:
    if evidence.get("reason") != Reason.MISSING_COLUMNS:
        return set()
    return set(range(len(evidence["expected"]["columns"]))) - set(map(int, evidence["column_map"]))


def _counterparts(distances: Mapping[tuple[int, int], int], width: int) -> list[tuple[int, int]]:
    """The most alike rows first, each used once. Rows that share no value are not a pair."""
    pairs: dict[int, int] = {}
    for ours, theirs in sorted(distances, key=distances.__getitem__):
        is_alike = distances[ours, theirs] < width or len(distances) == 1
        if is_alike and ours not in pairs and theirs not in pairs.values():
            pairs[ours] = theirs
    return list(pairs.items())


def _unequal(ours: Sequence[Any], theirs: Sequence[Any], columns: Mapping[int, int]) -> list[int]:
    return [at for at, their_at in columns.items() if not _same(ours[at], theirs[their_at])]


def _same(one: Any, other: Any) -> bool:
    are_numbers = isinstance(one, int | float) and isinstance(other, int | float)
    if are_numbers and float in (type(one), type(other)):
        return isclose(one, other)
    return bool(one == other)
