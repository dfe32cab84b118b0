"""Gives each reference row its own answer row, once the columns are paired."""

from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count, repeat
from operator import is_not
from typing import Any, NamedTuple, cast

from assay.sql.compare.columns import Column
from assay.sql.compare.pairs import NumberPair, Pair

FEW_ROWS = 200
FEW_FAILURES = 5  # One proves a mismatch. Going on only makes the count of rows exact.


class Unpaired(NamedTuple):
    missing: list[int]
    extra: list[int]


def unpaired(pairs: Sequence[Pair]) -> Unpaired:
    """The rows left over. If one side can be paired off whole, none of its rows is."""
    partners = _join(pairs)
    rest = _rest(pairs, partners)
    if rest.missing and rest.extra and any(isinstance(pair, NumberPair) for pair in pairs):
        return _pair_within_tolerance(pairs, partners, rest)
    return rest


def _join(pairs: Sequence[Pair]) -> list[int | None]:
    """For each right row, a left row that agrees with it, where a hash join finds one."""
    for anchor in pairs:
        if not isinstance(anchor, NumberPair) and (rows := anchor.left.unique_rows()):
            partners = list(map(rows.pop, anchor.right.values, repeat(None)))
            return _verified(partners, [pair for pair in pairs if pair is not anchor])
    inexact = [pair for pair in pairs if isinstance(pair, NumberPair) and not pair.looks_identical]
    sides = zip(*(pair.keys() for pair in pairs), strict=True)
    lefts, rights = (zip(*keys, strict=True) for keys in sides)
    if len(inexact) < len(pairs):
        return _verified(_join_keys(list(lefts), rights), inexact)
    # Every cell is about to be checked, so a row's hash will do, and it is cheaper to keep.
    return _verified(_join_keys(list(map(hash, lefts)), map(hash, rights)), inexact)


def _verified(partners: list[int | None], pairs: Sequence[Pair]) -> list[int | None]:
    is_joined = list(map(is_not, partners, repeat(None)))
    lefts = cast(list[int], list(compress(partners, is_joined)))
    for pair in pairs:
        for row in pair.disagreeing(lefts, is_joined):
            partners[row] = None
    return partners


def _join_keys(lefts: Sequence[Any], rights: Iterable[Any]) -> list[int | None]:
    rows: dict[Any, int] = dict(zip(lefts, count()))
    if len(rows) == len(lefts):
        return list(map(rows.pop, rights, repeat(None)))
    return _join_repeated(lefts, rights)


def _join_repeated(lefts: Sequence[Any], rights: Iterable[Any]) -> list[int | None]:
    """Rows with one key form a chain, from which each right row takes the first that is left."""
    first: dict[Any, int | None] = {}
    following: list[int | None] = [None] * len(lefts)
    for row in reversed(range(len(lefts))):
        following[row] = first.get(lefts[row])
        first[lefts[row]] = row
    partners = []
    for key in rights:
        partners.append(partner := first.get(key))
        if partner is not None:
            first[key] = following[partner]
    return partners


def _rest(pairs: Sequence[Pair], partners: Sequence[int | None]) -> Unpaired:
    size = len(pairs[0].left.values)
    extra = [row for row, partner in enumerate(partners) if partner is None]
    if len(partners) - len(extra) == size:
        return Unpaired([], extra)
    is_free = bytearray([1]) * size
    for partner in partners:
        if partner is not None:
            is_free[partner] = 0
    return Unpaired(list(compress(count(), is_free)), extra)


def _pair_within_tolerance(
    pairs: Sequence[Pair], partners: list[int | None], rest: Unpaired
) -> Unpaired:
    """Agreement is not transitive, so rows that are paired may have to make way for others."""
    if len(rest.missing) > len(rest.extra):
        return _pair_from_the_right(pairs, partners)
    probes = rest.missing[:: len(rest.missing) // 3 + 1]
    if len(rest.missing) > FEW_ROWS and not any(_has_neighbour(pairs, row) for row in probes):
        return rest
    among_the_rest = _Neighbours(pairs, rest.extra)
    stranded = [row for row in rest.missing if not _make_room(row, among_the_rest, partners)]
    if any(_has_neighbour(pairs, row) for row in stranded[:FEW_FAILURES]):
        among_all = _Neighbours(pairs, range(len(partners)))
        failures = 0
        for row in stranded:
            failures += not _make_room(row, among_all, partners)
            if failures == FEW_FAILURES:
                break
    return _rest(pairs, partners)


def _pair_from_the_right(pairs: Sequence[Pair], partners: Sequence[int | None]) -> Unpaired:
    mirrored = [pair.mirrored() for pair in pairs]
    inverse: list[int | None] = [None] * len(pairs[0].left.values)
    for row, partner in enumerate(partners):
        if partner is not None:
            inverse[partner] = row
    extra, missing = _pair_within_tolerance(mirrored, inverse, _rest(mirrored, inverse))
    return Unpaired(missing, extra)


def _has_neighbour(pairs: Sequence[Pair], row: int) -> bool:
    others: Sequence[int] = range(len(pairs[0].right.values))
    for pair in pairs:
        others = pair.agreeing(pair.right, others, pair.left.values[row])
    return bool(others)


class _Neighbours:
    """Finds the right rows that agree with a left row. Identical rows come as one list."""

    def __init__(self, pairs: Sequence[Pair], rows: Sequence[int]) -> None:
        self.exact = [pair for pair in pairs if not isinstance(pair, NumberPair)]
        self.inexact = [pair for pair in pairs if isinstance(pair, NumberPair)]
        self.axis = max(self.inexact, key=lambda pair: len(set(pair.right.floats[:1000])))
        twins = defaultdict(list)
        for row, values in zip(rows, _cells([pair.right for pair in pairs], rows), strict=True):
            twins[values].append(row)
        self.blocks: dict[tuple[Any, ...], list[list[int]]] = defaultdict(list)
        for group in sorted(twins.values(), key=self._position):
            key = tuple(pair.right.values[group[0]] for pair in self.exact)
            self.blocks[key].append(group)

    def of(self, row: int) -> Iterator[list[int]]:
        block = self.blocks.get(tuple(pair.left.values[row] for pair in self.exact), [])
        number = self.axis.left.floats[row]
        reach = self.axis.tolerance.reach(number)
        start = bisect_left(block, number - reach, key=self._position)
        for index in range(start, bisect_right(block, number + reach, key=self._position)):
            other = block[index][0]
            if all(p.agree(p.left.values[row], p.right.values[other]) for p in self.inexact):
                yield block[index]

    def _position(self, group: list[int]) -> float:
        return self.axis.right.floats[group[0]]


def _cells(columns: Sequence[Column], rows: Sequence[int]) -> Iterator[tuple[Any, ...]]:
    return zip(*(map(column.values.__getitem__, rows) for column in columns), strict=True)


def _make_room(start: int, neighbours: _Neighbours, partners: list[int | None]) -> bool:
    """Pairs a left row, moving others along the shortest chain that ends at a free right row."""
    reached_from: dict[int, int] = {}
    holds: dict[int, int] = {}
    expanded = set()
    queue = deque([start])
    while queue:
        row = queue.popleft()
        numbers = tuple(pair.left.values[row] for pair in neighbours.inexact)
        if numbers in expanded:
            continue
        expanded.add(numbers)
        for twins in neighbours.of(row):
            if twins[0] in reached_from:
                continue
            for other in twins:
                reached_from[other] = row
                if (holder := partners[other]) is None:
                    _shift(other, reached_from, holds, partners)
                    return True
                holds[holder] = other
                queue.append(holder)
    return False


def _shift(
    free: int, reached_from: dict[int, int], holds: dict[int, int], partners: list[int | None]
) -> None:
    seat: int | None = free
    while seat is not None:
        partners[seat] = reached_from[seat]
        seat = holds.get(reached_from[seat])
