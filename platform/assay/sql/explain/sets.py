"""Moves that change, add or drop a UNION, INTERSECT or EXCEPT."""

from collections.abc import Iterator

from sqlglot import exp

from assay.sql.explain.alignment import Alignment
from assay.sql.explain.explanation import Change
from assay.sql.explain.move import ADDED, REMOVED, REPLACED, Move
from assay.sql.explain.rows import limit_move, part_move
from assay.sql.explain.signatures import arms
from assay.sql.explain.translation import Translator
from assay.sql.mutations import Clause, clauses
from assay.sql.mutations.trees import Draft

_OUTER_PARTS = ("with_", "order", "limit", "offset")


def set_moves(alignment: Alignment) -> Iterator[Move]:
    answer, matched = alignment.answer, set()
    for theirs in alignment.reference.tree.find_all(exp.SetOperation):
        if ours := _counterpart(alignment, theirs):
            matched.add(id(ours))
            order = part_move(answer, ours, Clause.ORDER, "order", _order(alignment, theirs))
            yield from filter(
                None, [_retype(ours, theirs), order, limit_move(answer, ours, theirs)]
            )
        elif move := _add(alignment, theirs):
            yield move
    for ours in answer.tree.find_all(exp.SetOperation):
        if id(ours) not in matched:
            yield _drop(alignment, ours)


def _counterpart(alignment: Alignment, theirs: exp.Expr) -> exp.Expr | None:
    """For an operation, the answer's smallest one with partners of both of its sides."""
    if not isinstance(theirs, exp.SetOperation):
        return next(filter(None, map(alignment.partner, arms(theirs))), None)
    sides = (theirs.this, theirs.expression)
    partners = [{id(alignment.partner(select)) for select in arms(side)} for side in sides]
    for ours in reversed(list(alignment.answer.tree.find_all(exp.SetOperation))):
        if all(side & set(map(id, arms(ours))) for side in partners):
            return ours
    return None


def _order(alignment: Alignment, theirs: exp.Expr) -> exp.Expr | None:
    """The ORDER BY of an operation, by position, since the answer has labels of its own."""
    order: exp.Expr | None = theirs.args.get("order")
    labels = [name.name.casefold() for name, _ in alignment.reference.outputs(theirs)]
    for key in (order := order.copy()).expressions if order else ():
        if isinstance(key.this, exp.Column) and key.this.name.casefold() in labels:
            key.set("this", exp.Literal.number(labels.index(key.this.name.casefold()) + 1))
    return order


def _retype(ours: exp.Expr, theirs: exp.Expr) -> Move | None:
    old, new = clauses.operator_name(ours), clauses.operator_name(theirs)

    def edit(draft: Draft) -> None:
        parts = {**draft[ours].args, "distinct": theirs.args.get("distinct")}
        draft[ours].replace(type(theirs)(**parts))

    finding, title = f"has `{old}` where the reference has `{new}`", f"{old} in place of {new}"
    change = Change.of(Clause.SET_OPERATION, finding, REPLACED, [old.lower(), new.lower()], title)
    return Move(change, edit) if old != new else None


def _add(alignment: Alignment, theirs: exp.Expr) -> Move | None:
    for kept, added in (("this", "expression"), ("expression", "this")):
        ours = _counterpart(alignment, theirs.args[kept])
        if ours and not theirs.parent:  # Its partner may be a CTE that the answer selects from.
            ours = alignment.answer.tree
        if ours and (new := Translator(alignment, alignment.main[0]).translate(theirs.args[added])):
            return _combine(alignment, ours, theirs, kept, {added: new.node})
    return None


def _combine(
    alignment: Alignment, ours: exp.Expr, theirs: exp.Expr, kept: str, added: dict[str, exp.Expr]
) -> Move:
    def edit(draft: Draft) -> None:
        parts = {side: query.copy() for side, query in added.items()}
        operation = type(theirs)(**parts, distinct=theirs.args.get("distinct"))
        draft[ours].replace(operation)
        operation.set(kept, draft[ours])
        for name in _OUTER_PARTS:
            if part := draft[ours].args.get(name):
                operation.set(name, part.pop())

    name = clauses.operator_name(theirs)
    finding = f"lacks the `{name}` with {alignment.answer.show(*added.values())}"
    key = ["missing", name.lower()]
    return Move(Change.of(Clause.SET_OPERATION, finding, ADDED, key, f"Missing {name}"), edit)


def _drop(alignment: Alignment, ours: exp.Expr) -> Move:
    def edit(draft: Draft) -> None:
        left = draft[ours].this
        for name in _OUTER_PARTS:
            if part := draft[ours].args.get(name):
                left.set(name, part)
        draft[ours].replace(left)

    name, shown = clauses.operator_name(ours), alignment.answer.show(ours.expression)
    finding, key = (
        f"has `{name}` with {shown}, which the reference does not",
        ["extra", name.lower()],
    )
    return Move(Change.of(Clause.SET_OPERATION, finding, REMOVED, key, f"Extra {name}"), edit)
