"""Moves that change which rows come back: grouping, DISTINCT, order and limit."""

from collections.abc import Iterator

from sqlglot import exp

from assay.sql.explain.explanation import Change
from assay.sql.explain.move import ADDED, REMOVED, REPLACED, Move, listed
from assay.sql.explain.outputs import drop_outputs
from assay.sql.explain.signatures import SignedQuery
from assay.sql.explain.translation import Translated, Translator
from assay.sql.mutations import Clause, clauses, trees
from assay.sql.mutations.trees import Draft, setting


def row_moves(into: Translator) -> Iterator[Move]:
    moves = [
        _grouping(into),
        _part(into, Clause.DISTINCT, "distinct"),
        _part(into, Clause.ORDER, "order"),
        limit_move(into.answer, into.ours, into.theirs),
    ]
    return filter(None, moves)


def _grouping(into: Translator) -> Move | None:
    answer, reference = into.answer, into.reference
    ours = {answer.sign(key): answer.meaning(key) for key in clauses.group_keys(into.ours)}
    theirs = {reference.sign(key): key for key in clauses.group_keys(into.theirs)}
    extra = [key for signature, key in ours.items() if signature not in theirs]
    wanted = [key for signature, key in theirs.items() if signature not in ours]
    missing = [new for new in map(into.translate, wanted) if new]
    if len(missing) < len(wanted) or not (extra or missing):
        return None
    kept = [key for signature, key in ours.items() if signature in theirs]
    shown = {reference.sign(item) for item in into.theirs.expressions}
    ungrouped = [i for i in into.ours.expressions if answer.sign(i) in ours.keys() - theirs - shown]

    def edit(draft: Draft) -> None:
        if not missing:
            drop_outputs(answer, ungrouped, draft)
        keys = [*(draft[key].copy() for key in kept), *(new.node.copy() for new in missing)]
        draft[into.ours].set("group", exp.Group(expressions=keys) if keys else None)

    old, new = listed(list(map(answer.show, extra))), listed([answer.show(m.node) for m in missing])
    names = ", ".join(sorted(map(answer.plain, extra)))
    others = ", ".join(sorted(reference.plain(reference.meaning(key)) for key in wanted))
    if not extra:
        words = f"does not group by {new}", ADDED, ["missing", others], f"Not grouped by {others}"
    elif not missing:
        finding = f"groups by {old}, which the reference does not"
        words = finding, REMOVED, ["extra", names], f"Extra grouping by {names}"
    else:
        finding = f"groups by {old} where the reference groups by {new}"
        words = finding, REPLACED, [names, others], f"Grouped by {names} in place of {others}"
    needs = tuple(need for each in missing for need in each.needs)
    return Move(Change.of(Clause.GROUPING, *words), edit, needs=needs)


def _part(into: Translator, clause: Clause, name: str) -> Move | None:
    old, theirs = into.ours.args.get(name), into.theirs.args.get(name)
    if into.answer.sign(old) == into.reference.sign(theirs):
        return None
    new = (_sort(into, theirs) if name == "order" else into.translate(theirs)) if theirs else None
    if theirs and not new:
        return None
    move = part_move(into.answer, into.ours, clause, name, new.node if new else None)
    if move and new:
        move.needs = new.needs
    return move


def _sort(into: Translator, order: exp.Expr) -> Translated | None:
    labels = {into.answer.sign(i): i.args["alias"] for i in into.ours.expressions if i.alias}
    new = Translated(order.copy(), ())
    for theirs, ours in zip(order.expressions, new.node.expressions, strict=True):
        is_label = into.reference.meaning(theirs.this) is not theirs.this
        namesake = next((n for n in labels.values() if is_label and n == theirs.this.this), None)
        if label := labels.get(into.reference.sign(theirs.this), namesake):
            ours.set("this", exp.Column(this=label.copy()))
        elif key := into.translate(theirs.this):
            ours.set("this", key.node)
            new.needs += key.needs
        else:
            return None
    return new


def part_move(
    answer: SignedQuery, block: exp.Expr, clause: Clause, name: str, new: exp.Expr | None
) -> Move | None:
    """Gives the block another DISTINCT or ORDER BY, or none."""
    old = block.args.get(name)
    before, after = (answer.show(part) if part else "" for part in (old, new))
    if before == after:
        return None
    change = _change(clause, "DISTINCT" if name == "distinct" else "ORDER BY", before, after)
    if old and new and name == "order":
        ours, theirs = old.expressions[0], new.expressions[0]
        if bool(ours.args.get("desc")) != bool(theirs.args.get("desc")):
            title = "Sorted in the wrong direction"
            change = Change.of(clause, change.finding, REPLACED, ["direction"], title)
    return Move(change, setting(block, name, new))


def limit_move(answer: SignedQuery, ours: exp.Expr, theirs: exp.Expr) -> Move | None:
    names = ("limit", "offset")
    before, after = (
        " ".join(trees.write(b.args[n], answer.dialect).strip() for n in names if b.args.get(n))
        for b in (ours, theirs)
    )
    if before == after:
        return None

    def edit(draft: Draft) -> None:
        for name in names:
            setting(ours, name, theirs.args.get(name))(draft)

    return Move(
        _change(Clause.LIMIT, "LIMIT", before and f"`{before}`", after and f"`{after}`"), edit
    )


def _change(clause: Clause, word: str, old: str, new: str) -> Change:
    if not old:
        return Change.of(clause, f"lacks {new}", ADDED, ["missing"], f"Missing {word}")
    if not new:
        finding = f"has {old}, which the reference does not"
        return Change.of(clause, finding, REMOVED, ["extra"], f"Extra {word}")
    finding = f"has {old} where the reference has {new}"
    return Change.of(clause, finding, REPLACED, ["wrong"], f"Wrong {word}")
