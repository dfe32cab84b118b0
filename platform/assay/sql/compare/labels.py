"""Aliases are free, but a label that the reference uses must keep its meaning."""

from collections.abc import Sequence
from functools import lru_cache

# What PostgreSQL calls an expression with no alias. Two of these are alike only by chance.
AUTOMATIC = frozenset(
    {"?column?", "avg", "case", "coalesce", "concat", "count", "date_trunc", "extract", "round"}
    | {"sum", "to_char"}
)


def normal(label: str) -> str:
    return "".join(label.casefold().replace("_", " ").split())


_AUTOMATIC = frozenset(map(normal, AUTOMATIC))


@lru_cache(maxsize=256)
def permitted(expected: tuple[str, ...], actual: tuple[str, ...]) -> Sequence[Sequence[int]]:
    """For each reference column, the answer columns that may stand for it, likeliest first."""
    ours, theirs = list(map(normal, expected)), list(map(normal, actual))
    offered = {label for label in ours if theirs.count(label) >= ours.count(label)}
    taken = {label for label in theirs if ours.count(label) >= theirs.count(label)}

    def may_stand_for(label: str, other: str) -> bool:
        if label == other:
            return True
        if label in offered and other in taken:
            return False
        return label not in offered - _AUTOMATIC and other not in taken - _AUTOMATIC

    return [
        sorted(
            (j for j, other in enumerate(theirs) if may_stand_for(label, other)),
            key=lambda j: (theirs[j] != label, j != i),
        )
        for i, label in enumerate(ours)
    ]


def likeliest(expected: tuple[str, ...], actual: tuple[str, ...]) -> dict[int, int]:
    """A map by labels and positions alone."""
    column_map: dict[int, int] = {}
    for i, columns in enumerate(permitted(expected, actual)):
        for j in columns:
            if j not in column_map.values():
                column_map[i] = j
                break
    return column_map
