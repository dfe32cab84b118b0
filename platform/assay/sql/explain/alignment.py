"""Which SELECT and which source of the answer stand for which of the reference."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from sqlglot import exp

from assay.sql.explain.signatures import SignedQuery
from assay.sql.mutations import clauses
from assay.sql.mutations.query import Source

Item = TypeVar("Item")
_SAME_PLACE = 0.3
_PAIRS_FOR_A_LEFTOVER = 2


@dataclass(eq=False)
class Blocks:
    """A SELECT of the answer, and one of the reference that does some of the same work."""

    ours: exp.Select
    theirs: exp.Select
    is_main: bool  # Each SELECT is in at most one main pair.
    sources: dict[Source, Source]  # From the reference's to the answer's.


class Alignment:
    def __init__(self, answer: SignedQuery, reference: SignedQuery) -> None:
        self.answer, self.reference = answer, reference
        self.pairs = self._pair_blocks()
        self.main = [pair for pair in self.pairs if pair.is_main]
        self.sources = {theirs: ours for p in self.main for theirs, ours in p.sources.items()}
        self._set_roles()

    def partner(self, theirs: exp.Expr) -> exp.Select | None:
        return next((pair.ours for pair in self.main if pair.theirs is theirs), None)

    def _pair_blocks(self) -> list[Blocks]:
        answer, reference = self.answer, self.reference
        ours, theirs = ([_Traits(q, select) for select in q.selects] for q in (answer, reference))
        scored = [(a.likeness(b), a, b) for a in ours for b in theirs if a.could_be(b)]
        main = best_pairs(scored)
        chances = dict.fromkeys([*ours, *theirs], _PAIRS_FOR_A_LEFTOVER)
        chances |= {block: 0 for pair in main for block in pair}
        others = [(a, b) for _, a, b in scored if a.place == b.place == ()]
        for _, a, b in sorted(scored, key=lambda entry: -entry[0]):
            if a.tables & b.tables and max(chances[a], chances[b]) > 0:
                chances[a] -= 1
                chances[b] -= 1
                others.append((a, b))
        return [
            Blocks(a.select, b.select, (a, b) in main, self._pair_sources(a.select, b.select))
            for a, b in dict.fromkeys([*main, *others])
        ]

    def _pair_sources(self, ours: exp.Select, theirs: exp.Select) -> dict[Source, Source]:
        answer, reference = self.answer, self.reference
        scored = []
        for b in reference.sources(theirs):
            for a in answer.sources(ours):
                tables = overlap(answer.tables(a), reference.tables(b))
                if tables == 1 or (tables and a.body and b.body):
                    uses = overlap(_uses(answer, a), _uses(reference, b))
                    is_alike = bool(a.body) == bool(b.body)
                    scored.append((tables + uses + is_alike + (a.name == b.name) / 4, b, a))
        return dict(best_pairs(scored))

    def _set_roles(self) -> None:
        theirs: dict[Source, int] = {}
        for select in self.reference.selects:
            uses: Counter[str] = Counter()
            for source in self.reference.sources(select):
                theirs[source] = uses[source.label]
                uses[source.label] += 1
        self.reference.set_roles(theirs)
        self.answer.set_roles({ours: theirs[source] for source, ours in self.sources.items()})


class _Traits:
    def __init__(self, query: SignedQuery, select: exp.Select) -> None:
        self.select, self.place = select, _place(select)
        sources = query.sources(select)
        self.tables = {table for source in sources for table in query.tables(source)}
        parts = [*select.expressions, *clauses.conditions(select), *clauses.group_keys(select)]
        self._marks = {
            *(f"from {source.label}" for source in sources if source.table),
            *(query.sign(part) for part in parts),
            *(f"reads {column}" for part in parts for column in query.columns(part)),
            *(name for name in ("group", "order", "limit") if select.args.get(name)),
            *(["aggregates"] if clauses.is_grouped(select) else []),
        }

    def could_be(self, other: "_Traits") -> bool:
        return bool(self.tables & other.tables) or self.place == other.place

    def likeness(self, other: "_Traits") -> float:
        place = _SAME_PLACE * (self.place == other.place)
        return overlap(self._marks, other._marks) + overlap(self.tables, other.tables) / 2 + place


def _place(select: exp.Expr) -> tuple[str, ...]:
    """The clauses on the way from the SELECT up to the whole query."""
    steps = []
    while parent := select.parent:
        if isinstance(parent, exp.Select | exp.SetOperation):
            steps.append(select.arg_key or "")
        select = parent
    return tuple(steps)


def _uses(query: SignedQuery, source: Source) -> set[str]:
    """What is done with each column of a source, which tells the two ends of a self-join apart."""
    return {
        f"{column.name.casefold()} in {query.sign(column.find_ancestor(exp.Predicate))}"
        for column in source.select.find_all(exp.Column)
        if query.owner(column) is source
    }


def overlap(ours: Iterable[str], theirs: Iterable[str]) -> float:
    ours, theirs = set(ours), set(theirs)
    return len(ours & theirs) / (len(ours | theirs) or 1)


def best_pairs(scored: Iterable[tuple[float, Item, Item]]) -> list[tuple[Item, Item]]:
    """Pairs in which nothing is used twice, the likest first."""
    taken: set[int] = set()
    pairs = []
    for _, left, right in sorted(scored, key=lambda entry: -entry[0]):
        if taken.isdisjoint((id(left), id(right))):
            taken |= {id(left), id(right)}
            pairs.append((left, right))
    return pairs
