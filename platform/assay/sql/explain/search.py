"""Looks for the smallest set of moves after which the answer matches."""

from collections.abc import Iterable, Iterator
from itertools import combinations

from assay.sql.errors import QueryRefused
from assay.sql.explain.move import Move
from assay.sql.guard.statement import refusing_surprises
from assay.sql.mutations.query import Query
from assay.sql.mutations.runner import Interrupted, VariantRunner

MOST_TRIALS = 250
MOST_COMBINED = 3
MOST_MOVES_COMBINED = 24
# Past this, the repair is the reference itself, and the list of changes explains nothing.
MOST_CHANGES = 5

Repair = tuple[Move, ...]


class Search:
    def __init__(self, runner: VariantRunner, answer: Query, moves: list[Move]) -> None:
        self._runner, self._answer, self._moves = runner, answer, moves
        self._matches = {answer.edited(): False}
        self._best: Repair | None = None

    def smallest(self) -> Repair | None:
        try:
            self._try_each(r for r in self._repairs(1) if size(r) < 2)
            if not self._best:
                self._shrink([move for move in self._moves if move.is_main])
                self._try_each(self._repairs(MOST_COMBINED))
        except Interrupted as interruption:
            if interruption.was_cancelled or not self._best:
                raise
        return self._best

    def sql(self, repair: Repair) -> str:
        with refusing_surprises():
            return self._answer.edited(*(move.edit for move in repair))

    def _repairs(self, most: int) -> Iterator[Repair]:
        likeliest = sorted(self._moves, key=lambda move: (move.size, not move.is_main))
        sets: list[Repair] = [(move,) for move in self._moves]
        for count in range(2, most + 1):
            sets += combinations(likeliest[:MOST_MOVES_COMBINED], count)
        return iter(sorted(dict.fromkeys(map(self._with_needs, sets)), key=size))

    def _with_needs(self, moves: Iterable[Move]) -> Repair:
        chosen = {each for move in moves for each in (move, *move.needs)}
        return tuple(move for move in self._moves if move in chosen)

    def _try_each(self, repairs: Iterable[Repair]) -> None:
        for repair in repairs:
            if len(self._matches) > MOST_TRIALS or (
                self._best and size(repair) >= size(self._best)
            ):
                return
            if self._works(repair):
                return

    def _shrink(self, moves: list[Move]) -> None:
        """From all the moves at once, leaves out each that the match does not depend on."""
        kept = self._with_needs(moves)
        has_shrunk = self._works(kept)
        while has_shrunk:
            has_shrunk = False
            for move in sorted(kept, key=lambda move: -move.size):
                fewer = tuple(m for m in kept if m is not move and move not in m.needs)
                if len(fewer) < len(kept) and self._works(fewer):
                    kept, has_shrunk = fewer, True

    def _works(self, repair: Repair) -> bool:
        self._runner.check()
        try:
            sql = self.sql(repair)
        except QueryRefused:  # Two of the moves undo each other's ground.
            return False
        if sql not in self._matches:
            self._matches[sql] = self._runner.judge(sql).match
        if self._matches[sql] and len(repair) <= MOST_CHANGES:
            self._best = min(self._best or repair, repair, key=size)
        return self._matches[sql]


def size(repair: Repair) -> float:
    return sum(move.size for move in repair)
