"""Moves that change what a SELECT returns: a column, an aggregate or a factor."""

from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from assay.sql.explain import units
from assay.sql.explain.alignment import best_pairs, overlap
from assay.sql.explain.explanation import Change
from assay.sql.explain.fan_out import repeated_in_aggregate
from assay.sql.explain.move import ADDED, REMOVED, REPLACED, UNLIKELY, Move, put
from assay.sql.explain.signatures import SignedQuery, scale
from assay.sql.explain.translation import Translator
from assay.sql.mutations import Clause, clauses
from assay.sql.mutations.query import is_star
from assay.sql.mutations.trees import Draft

# Calls that make one cause, whatever they are put around.
_WRAPPERS = {
    ("ROUND",): ("rounding", "Rounded differently"),
    ("COALESCE", "IFNULL"): ("null-default", "NULL filled in differently"),
}


def output_moves(into: Translator) -> Iterator[Move]:
    if isinstance(into.ours.parent, exp.Exists):
        return
    answer, reference = into.answer, into.reference
    ours, theirs = ([i for i in s.expressions if not is_star(i)] for s in (into.ours, into.theirs))
    pairs = best_pairs((_likeness(into, old, new), old, new) for old in ours for new in theirs)
    for old, new in pairs:
        if answer.sign(old) != reference.sign(new):
            yield from _replacements(into, old.unalias(), new.unalias())
    shown = {answer.sign(definition) for _, definition in answer.outputs(into.ours)}
    kept = {id(new) for old, new in pairs if _label(old) == _label(new) != ""}
    # An aggregate put into some other CTE would fold it into one row, which may match by chance.
    for new in theirs if into.blocks.is_main or into.ours is answer.tree else ():
        is_wanted = reference.sign(new) not in shown and id(new) not in kept
        if is_wanted and (move := _add(into, new)):
            move.is_main = not any(new is paired for _, paired in pairs)
            yield move
    if into.ours.args.get("distinct") and not into.theirs.is_star:  # Else extra columns are free.
        yield from (_drop(into, old) for old in ours if not any(old is a for a, _ in pairs))


def drop_outputs(query: SignedQuery, items: list[exp.Expr], draft: Draft) -> None:
    """Positions in GROUP BY and ORDER BY would shift, so they give way to what they mean."""
    for item in items:
        select = item.parent_select
        for node in clauses.own_nodes(select) if select else ():
            if node.is_int and (meaning := query.meaning(node)) is not node:
                draft[node].replace(draft[meaning].copy())
        draft[item].pop()


def _label(item: exp.Expr) -> str:
    return item.alias_or_name.casefold() if isinstance(item, exp.Alias | exp.Column) else ""


def _likeness(into: Translator, old: exp.Expr, new: exp.Expr) -> float:
    answer, reference = into.answer, into.reference
    same_label = _label(old) == _label(new) != ""
    return (
        4 * (same_label and isinstance(new, exp.Alias))
        + 3 * (answer.sign(old) == reference.sign(new))
        + same_label
        + (bool(_aggregates(old)) == bool(_aggregates(new)))
        + overlap(answer.columns(old), reference.columns(new))
        + (old.index == new.index) / 2
    )


def _aggregates(node: exp.Expr) -> list[exp.Expr]:
    return list(filter(clauses.is_aggregate, clauses.own_nodes(node)))


def _replacements(into: Translator, old: exp.Expr, new: exp.Expr) -> Iterator[Move]:
    """The part that differs; and where the two are built differently, just the aggregate."""
    old, new = _narrowed(into, old, new)
    ours, theirs = _aggregates(old), _aggregates(new)
    extra = [c for c in ours if into.answer.sign(c) not in map(into.reference.sign, theirs)]
    missing = [c for c in theirs if into.reference.sign(c) not in map(into.answer.sign, ours)]
    is_one_call = len(extra) == len(missing) == 1 and not (extra[0] is old and missing[0] is new)
    if is_one_call and (move := _replace(into, extra[0], missing[0])):
        move.is_main = False
        yield move
    if move := _replace(into, old, new):
        yield move


def _narrowed(into: Translator, old: exp.Expr, new: exp.Expr) -> tuple[exp.Expr, exp.Expr]:
    old, new = clauses.without_brackets(old), clauses.without_brackets(new)
    is_whole = isinstance(old, exp.Column | exp.Query) or clauses.is_aggregate(old)
    if is_whole or type(old) is not type(new) or clauses.call_name(old) != clauses.call_name(new):
        return old, new
    ours, theirs = list(old.iter_expressions()), list(new.iter_expressions())
    parts = zip(ours, theirs, strict=False)
    differing = [(a, b) for a, b in parts if into.answer.sign(a) != into.reference.sign(b)]
    if len(ours) != len(theirs) or len(differing) != 1:
        return old, new
    inner = _narrowed(into, *differing[0])
    stands_alone = (exp.Column, exp.Func, exp.Binary, exp.Subquery, exp.Window)
    is_telling = all(isinstance(n, stands_alone) and not isinstance(n, exp.If) for n in inner)
    return inner if is_telling else (old, new)


def _replace(into: Translator, old: exp.Expr, theirs: exp.Expr) -> Move | None:
    answer, reference = into.answer, into.reference
    if not (new := into.translate(theirs)) or new.node == old:
        return None
    finding = f"has {answer.show(old)} where the reference has {answer.show(new.node)}"
    change = _unit(into, old, theirs, finding) or _other_value(into, old, theirs, finding)
    move = Move(change, partial(put, old=old, new=new.node), needs=new.needs)
    if old.find(exp.Query) and theirs.find(exp.Query) and change.clause is not Clause.UNIT:
        move.size = UNLIKELY
    is_passed_on = answer.field(old) and reference.field(theirs) and old.name == theirs.name
    if is_passed_on and any(source.body for source in answer.owners(old)):
        move.size = UNLIKELY  # The difference is in the CTE that works it out.
    kinds = [[call.key for call in _aggregates(node)] for node in (old, theirs)]
    is_other_sum = answer.columns(old) != reference.columns(theirs) and kinds[0] == kinds[1]
    if is_other_sum and "count" not in kinds[0]:
        move.fan_out = repeated_in_aggregate(answer, old, answer.show(new.node))
    return move


def _unit(into: Translator, old: exp.Expr, new: exp.Expr, finding: str) -> Change | None:
    while type(old) is type(new) and isinstance(old, exp.Sum | exp.Avg | exp.Min | exp.Max):
        old, new = old.this, new.this
    (ours, our_terms), (theirs, their_terms) = scale(into.answer, old), scale(into.reference, new)
    factor = units.nearest(float(theirs / ours), 1e-9) if our_terms == their_terms else None
    return factor.change(f"{finding}, which makes it {factor}", REPLACED) if factor else None


def _other_value(into: Translator, old: exp.Expr, new: exp.Expr, finding: str) -> Change:
    answer, reference = into.answer, into.reference
    if type(old) is type(new) and isinstance(old, exp.AggFunc) and old.this and new.this:
        had, has = (isinstance(call.this, exp.Distinct) for call in (old, new))
        value, other = clauses.argument(old), clauses.argument(new)
        if had != has and (answer.sign(value) == reference.sign(other) or value.is_star):
            kind, subject = "missing" if has else "extra", reference.plain(other)
            title = f"{kind.capitalize()} DISTINCT in {old.key.upper()}({subject})"
            return Change.of(Clause.DISTINCT, finding, REPLACED, [kind, old.key, subject], title)
    calls = [
        sorted(map(q.sign, _aggregates(node))) for q, node in ((answer, old), (reference, new))
    ]
    clause = Clause.AGGREGATE if calls[0] != calls[1] else Clause.COLUMN
    for names, (key, title) in _WRAPPERS.items():
        if answer.sign(_unwrapped(old, names)) == reference.sign(_unwrapped(new, names)):
            return Change.of(clause, finding, REPLACED, [key], title)
    ours, theirs = answer.plain(old), reference.plain(new)
    return Change.of(clause, finding, REPLACED, [ours, theirs], f"{ours} in place of {theirs}")


def _unwrapped(node: exp.Expr, names: tuple[str, ...]) -> exp.Expr:
    return next(iter(node.expressions), node) if clauses.call_name(node) in names else node


def _add(into: Translator, item: exp.Expr) -> Move | None:
    if not (new := into.translate(item.unalias())):
        return None
    name = into.reference.plain(item.unalias())
    finding = f"does not return {into.answer.show(new.node)}"
    change = Change.of(Clause.COLUMN, finding, ADDED, ["missing", name], f"Missing column {name}")
    return Move(change, lambda d: d[into.ours].append("expressions", new.node.copy()), 1, new.needs)


def _drop(into: Translator, item: exp.Expr) -> Move:
    name = into.answer.plain(item.unalias())
    finding = f"also returns {into.answer.show(item.unalias())}, which keeps rows distinct"
    change = Change.of(Clause.COLUMN, finding, REMOVED, ["extra", name], f"Extra column {name}")
    return Move(change, partial(drop_outputs, into.answer, [item]))
