"""Moves that add, drop, replace or relocate a condition."""

from collections.abc import Iterator
from functools import partial
from itertools import islice, product

from sqlglot import exp

from assay.sql.explain.explanation import Change
from assay.sql.explain.joins import extra_sources, partner_join
from assay.sql.explain.move import ADDED, BROAD, REMOVED, REPLACED, UNLIKELY, Move, listed, put
from assay.sql.explain.signatures import SignedQuery
from assay.sql.explain.translation import Translator
from assay.sql.mutations import Clause, clauses
from assay.sql.mutations.trees import Draft

_MOST_SWAPS = 50


def filter_moves(into: Translator) -> Iterator[Move]:
    answer, reference = into.answer, into.reference
    ours, theirs = clauses.conditions(into.ours), clauses.conditions(into.theirs)
    spare, absent = set(extra_sources(into)), set(into.joined)
    extra = [
        condition
        for condition in _lacking(answer, ours, reference, into.theirs)
        if not (answer.is_join_condition(condition) and answer.owners(condition) & spare)
    ]
    missing = [
        condition
        for condition in _lacking(reference, theirs, answer, into.ours)
        if not (reference.is_join_condition(condition) and reference.owners(condition) & absent)
    ]
    rivals = (pair for pair in product(extra, missing) if _are_rivals(into, *pair))
    swaps = list(islice(rivals, _MOST_SWAPS))
    yield from _by_subject(into, swaps)
    for old, new in swaps:
        if move := _replace(into, [old], [new]):
            move.is_main = answer.is_join_condition(old)  # Any other is also added and dropped.
            yield move
    yield from filter(None, (_add(into, condition) for condition in missing))
    yield from (_drop(into, condition) for condition in extra if not _is_sole_link(into, condition))
    for old in ours:
        same = (new for new in theirs if reference.sign(new) == answer.sign(old))
        if (counterpart := next(same, None)) and (relocation := _relocate(into, old, counterpart)):
            yield relocation


def _lacking(
    query: SignedQuery, conditions: list[exp.Expr], other: SignedQuery, select: exp.Select
) -> list[exp.Expr]:
    present = other.tested(select)
    return [condition for condition in conditions if not query.atoms(condition) <= present]


def _size(query: SignedQuery, condition: exp.Expr, other: SignedQuery) -> float:
    """A condition that the other query has as often, in other SELECTs, has likely only moved."""
    atoms = query.atoms(condition)
    here, there = (sum(atoms <= q.tested(s) for s in q.selects) for q in (query, other))
    if there >= here:
        return UNLIKELY
    return BROAD if condition.find(exp.Query) else 1  # One clause of the subquery may be enough.


def _are_rivals(into: Translator, old: exp.Expr, new: exp.Expr) -> bool:
    """Whether the one could be a mistaken form of the other."""
    answer, reference = into.answer, into.reference
    if answer.is_join_condition(old) != reference.is_join_condition(new):
        return False
    if answer.is_join_condition(old):
        return answer.owners(old) == set(map(into.blocks.sources.get, reference.owners(new)))
    return bool(_marks(answer, old) & _marks(reference, new))


def _marks(query: SignedQuery, condition: exp.Expr) -> set[str]:
    nodes = list(clauses.own_nodes(condition))
    values = {query.sign(node) for node in nodes if isinstance(node, exp.Literal)}
    computed = (query.origin(field).definition for field in map(query.field, nodes) if field)
    meanings = [*map(query.meaning, nodes), *(d for d in computed if isinstance(d, exp.Expr))]
    kinds = {"aggregate" for node in meanings if clauses.is_aggregate(node)}
    return {
        *query.columns(condition),
        *values,
        *kinds,
        *(["query"] * bool(_inner(query, condition))),
    }


def _inner(query: SignedQuery, condition: exp.Expr) -> list[str]:
    return [query.sign(n) for n in clauses.own_nodes(condition) if isinstance(n, exp.Query)]


def _is_sole_link(into: Translator, condition: exp.Expr) -> bool:
    """Without it, the join would be a product."""
    answer = into.answer
    if not answer.is_join_condition(condition):
        return False
    links = filter(answer.is_join_condition, clauses.conditions(into.ours))
    alike = [link for link in links if answer.owners(link) == answer.owners(condition)]
    return len(alike) == 1


def _clause(query: SignedQuery, condition: exp.Expr) -> Clause:
    return Clause.JOIN_CONDITION if query.is_join_condition(condition) else Clause.FILTER


def _subject(query: SignedQuery, conditions: list[exp.Expr]) -> str:
    columns = sorted({column for each in conditions for column in query.columns(each)})
    return ", ".join(columns) or ("a subquery" if _inner(query, conditions[0]) else "a count")


def _whole(query: SignedQuery, condition: exp.Expr, kind: str, finding: str, remedy: str) -> Change:
    """A test for one value is a cause in itself. Any other is known by its columns."""
    clause, subject = _clause(query, condition), f"on {_subject(query, [condition])}"
    if isinstance(condition, exp.EQ):
        left, right = sorted(condition.iter_expressions(), key=lambda n: isinstance(n, exp.Literal))
        if isinstance(left, exp.Column) and isinstance(right, exp.Literal):
            subject = f"{query.plain(left)} = {query.plain(right)}"
    title = f"{kind.capitalize()} {clause} {subject}"
    return Change.of(clause, finding, remedy, [kind, subject.removeprefix("on ")], title)


def _add(into: Translator, condition: exp.Expr) -> Move | None:
    if not (new := into.translate(condition)):
        return None
    finding = f"lacks {into.answer.show(new.node)}"
    change = _whole(into.reference, condition, "missing", finding, ADDED)
    edit = partial(_place, into, condition, new.node)
    return Move(change, edit, _size(into.reference, condition, into.answer), new.needs)


def _place(into: Translator, original: exp.Expr, new: exp.Expr, draft: Draft) -> None:
    holder, nodes = clauses.holder(original), list(clauses.own_nodes(new))
    if holder.args.get("side") and (join := partner_join(into, holder)):
        clauses.add_condition(draft[join], "on", new.copy())
        return
    place = "having" if any(map(clauses.is_aggregate, nodes)) else "where"
    if any(isinstance(node, exp.Window) for node in nodes):
        place = "qualify"
    clauses.add_condition(draft[into.ours], place, new.copy())


def _drop(into: Translator, condition: exp.Expr) -> Move:
    finding = f"has {into.answer.show(condition)}, which the reference does not"
    return Move(
        _whole(into.answer, condition, "extra", finding, REMOVED),
        lambda draft: clauses.drop_condition(draft[condition]),
        _size(into.answer, condition, into.reference),
    )


def _replace(into: Translator, old: list[exp.Expr], theirs: list[exp.Expr]) -> Move | None:
    answer, reference = into.answer, into.reference
    new = [each for each in map(into.translate, theirs) if each]
    if len(new) < len(theirs):
        return None
    whole = exp.and_(*(each.node for each in new))

    def edit(draft: Draft) -> None:
        is_in_place = clauses.holder(old[0]).key == clauses.holder(theirs[0]).key
        if is_in_place or answer.is_join_condition(old[0]):
            put(draft, old[0], whole)
        else:
            _place(into, theirs[0], whole, draft)
            clauses.drop_condition(draft[old[0]])
        for condition in old[1:]:
            clauses.drop_condition(draft[condition])

    clause, subject = _clause(reference, theirs[0]), _subject(reference, theirs)
    shown = listed([answer.show(condition) for condition in old])
    finding = f"has {shown} where the reference has {answer.show(whole)}"
    change = Change.of(
        clause, finding, REPLACED, ["wrong", subject], f"Wrong {clause} on {subject}"
    )
    size = BROAD if len(old + theirs) > 2 else _size(reference, theirs[0], answer)
    inner = _inner(answer, old[0]), _inner(reference, theirs[0])
    if all(inner):  # Where the subqueries differ, a move within them would say more.
        size = UNLIKELY if inner[0] != inner[1] else 1
    elif size == BROAD and len(old + theirs) == 2:
        size = 1
    return Move(change, edit, size, tuple(need for each in new for need in each.needs))


def _by_subject(into: Translator, swaps: list[tuple[exp.Expr, exp.Expr]]) -> Iterator[Move]:
    """Replaces all the conditions on the same columns at once, as a year by a range of dates."""
    answer, reference = into.answer, into.reference
    for columns in dict.fromkeys(tuple(answer.columns(old)) for old, _ in swaps):
        old = [c for c in clauses.conditions(into.ours) if tuple(answer.columns(c)) == columns]
        new = [c for c in clauses.conditions(into.theirs) if tuple(reference.columns(c)) == columns]
        is_flat = not any(each.find(exp.Query) for each in old + new)
        if new and is_flat and len(old + new) > 2 and (move := _replace(into, old, new)):
            move.is_main = False
            if not any(answer.atoms(each) & reference.tested(into.theirs) for each in old):
                move.size = 1  # No part of it is right, so it is one mistake.
            yield move


def _relocate(into: Translator, old: exp.Expr, new: exp.Expr) -> Move | None:
    """In an outer join's ON a condition leaves unmatched rows in. In WHERE it throws them out."""
    here, there = clauses.holder(old), clauses.holder(new)
    if here.key == there.key or into.answer.is_join_condition(old):
        return None
    if not (here.args.get("side") or there.args.get("side")):
        return None

    def edit(draft: Draft) -> None:
        clauses.drop_condition(draft[old])
        _place(into, new, old, draft)

    ours, theirs = ("the join's ON" if p.key == "join" else p.key.upper() for p in (here, there))
    subject = _subject(into.answer, [old])
    finding = f"has {into.answer.show(old)} in {ours} where the reference has it in {theirs}"
    title = f"Filter on {subject} belongs in {theirs}"
    key = ["belongs-in", there.key, subject]
    return Move(Change.of(Clause.FILTER, finding, "with it moved", key, title), edit)
