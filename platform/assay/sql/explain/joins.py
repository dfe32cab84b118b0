"""Moves that add or drop a join, change its type, or put one table in the place of another."""

from collections.abc import Iterator
from functools import partial
from itertools import count

from sqlglot import exp

from assay.sql.explain.explanation import Change
from assay.sql.explain.fan_out import repeated_by_join
from assay.sql.explain.move import ADDED, REMOVED, REPLACED, Move, put
from assay.sql.explain.signatures import SignedQuery
from assay.sql.explain.translation import Translator
from assay.sql.mutations import Clause, clauses
from assay.sql.mutations.query import Source
from assay.sql.mutations.trees import Draft


def join_moves(into: Translator) -> Iterator[Move]:
    """Comes first, for it tells the translator of the sources that other moves may bring in."""
    for theirs, ours in into.blocks.sources.items():
        if _side(ours) != _side(theirs) and (move := _retype(into, ours, theirs)):
            yield move
    missing, extra = _missing_sources(into), extra_sources(into)
    yield from filter(None, (_other_table(into, old, new) for old in extra for new in missing))
    yield from (_drop(into, source) for source in extra if len(into.answer.sources(into.ours)) > 1)
    while linked := next((source for source in missing if _links(into, source)), None):
        missing.remove(linked)
        yield from filter(None, [_add(into, linked)])
    yield from filter(None, (_add(into, source) for source in missing if source.body))


def extra_sources(into: Translator) -> list[Source]:
    ours = [s for s in into.answer.sources(into.ours) if s not in into.blocks.sources.values()]
    theirs = [s for s in into.reference.sources(into.theirs) if s not in into.blocks.sources]
    return _uncovered(into.answer, ours, into.reference, theirs) if into.blocks.is_main else []


def _missing_sources(into: Translator) -> list[Source]:
    ours = [s for s in into.answer.sources(into.ours) if s not in into.blocks.sources.values()]
    theirs = [s for s in into.reference.sources(into.theirs) if s not in into.blocks.sources]
    return _uncovered(into.reference, theirs, into.answer, ours) if into.blocks.is_main else []


def _uncovered(
    query: SignedQuery, sources: list[Source], other: SignedQuery, others: list[Source]
) -> list[Source]:
    """Leaves out a table that the other query joins within a CTE, and the reverse."""
    covered = {table for source in others for table in other.tables(source)}
    return [source for source in sources if not query.tables(source) <= covered]


def partner_join(into: Translator, theirs: exp.Expr) -> exp.Join | None:
    """The answer's join that stands for this one, even with its two sides the other way round."""
    for source, ours in into.blocks.sources.items():
        if source.join is theirs:
            return ours.join or next(iter(clauses.joins(into.ours)), None)
    return None


def _side(source: Source) -> str:
    return source.join.side if source.join else ""


def _retype(into: Translator, ours: Source, theirs: Source) -> Move | None:
    answer, side = into.answer, _side(theirs)
    join = ours.join or next(iter(clauses.joins(into.ours)), None)
    if join is None:
        return None
    sources = answer.sources(into.ours)
    reachable = set(sources[: max(sources.index(ours), 1) + 1])
    links = [
        condition
        for condition in filter(answer.is_join_condition, clauses.conditions(into.ours))
        if isinstance(clauses.holder(condition), exp.Where)
        and {ours} < answer.owners(condition) <= reachable
    ]

    def edit(draft: Draft) -> None:
        if not ours.join:
            first, second = draft[ours.node], draft[join].this
            draft[into.ours].args["from_"].set("this", second)
            draft[join].set("this", first)
        clauses.set_side(draft[join], side)
        for link in links if side else ():
            clauses.drop_condition(draft[link])
            clauses.add_condition(draft[join], "on", link.copy())

    old, new, name = clauses.join_name(join.side), clauses.join_name(side), answer.name(ours)
    if old == new:
        finding = f"has `{ours.label or name}` on the wrong side of its `{new}`"
        key, title = ["sides", name], f"{name} on the wrong side of a {new}"
    else:
        finding = f"joins `{ours.label or name}` with `{old}` where the reference has `{new}`"
        key, title = [old.lower(), new.lower(), name], f"{old} to {name} in place of {new}"
    return Move(Change.of(Clause.JOIN_TYPE, finding, REPLACED, key, title), edit)


def _other_table(into: Translator, old: Source, new: Source) -> Move | None:
    if not new.table or not isinstance(old.node, exp.Table):
        return None
    table = new.node.copy()
    table.set("alias", exp.TableAlias(this=old.identifier))
    finding = f"reads `{old.label}` where the reference reads `{new.label}`"
    key, title = (
        [old.label.casefold(), new.label.casefold()],
        f"{old.label} in place of {new.label}",
    )
    change = Change.of(Clause.TABLE, finding, REPLACED, key, title)
    return Move(change, lambda draft: draft[old.node].replace(table.copy()), is_main=False)


def _drop(into: Translator, source: Source) -> Move:
    answer, select = into.answer, into.ours
    own = [c for c in clauses.conditions(select) if source in answer.owners(c)]
    equals = {k.near: k.far for k in answer.links(select) if k.near.source is source}
    stand_ins = [
        (column, equals[field].column())
        for column in select.find_all(exp.Column)
        if (field := answer.field(column)) and field in equals
    ]
    links = [c for c in own if answer.is_join_condition(c)]
    # Between two other sources it is a bridge, and they stay joined only by a key that both share.
    is_bridge = len({owner for link in links for owner in answer.owners(link)}) > 2
    unwanted = [c for c in own if not (is_bridge and any(c is link for link in links))]

    def edit(draft: Draft) -> None:
        for condition in unwanted:
            clauses.drop_condition(draft[condition])
        for column, other in stand_ins:
            put(draft, column, other)
        _remove(draft[select], draft[source.node])

    name = answer.name(source)
    finding = f"joins `{source.label or name}`, which the reference does not"
    change = Change.of(Clause.JOIN, finding, REMOVED, ["extra", name], f"Extra join to {name}")
    return Move(change, edit, fan_out=repeated_by_join(answer, source))


def _remove(select: exp.Select, item: exp.Expr) -> None:
    join = item.parent if isinstance(item.parent, exp.Join) else None
    if join is None and select.args.get("joins"):
        join = select.args["joins"][0]
        select.args["from_"].set("this", join.this)
    if join:
        join.pop()
        for condition in clauses.conjuncts(join.args.get("on")):
            if condition != exp.true() and condition.this != condition.expression:
                clauses.add_condition(select, "where", condition)


def _links(into: Translator, source: Source) -> list[exp.Expr]:
    """The reference's conditions that join the source to those that the answer has or can have."""
    reference = into.reference
    absent = set(_missing_sources(into)) - set(into.joined) - {source}
    return [
        condition
        for condition in filter(reference.is_join_condition, clauses.conditions(into.theirs))
        if source in (owners := reference.owners(condition)) and not owners & absent
    ]


def _add(into: Translator, source: Source) -> Move | None:
    taken = {s.name for select in into.answer.selects for s in into.answer.sources(select)}
    stem = source.name or "joined"
    name = next(n for i in count(1) if (n := stem + (str(i) if i > 1 else "")) not in taken)
    alias = source.identifier if name == source.name else None
    alias = alias or into.answer.identifier(name)
    into.joined[source] = alias, None
    item, *links = map(into.translate, [source.node, *_links(into, source)])
    if item is None or None in links:
        del into.joined[source]
        return None
    if alias.name != item.node.alias_or_name:
        item.node.set("alias", exp.TableAlias(this=alias.copy()))
    join = exp.Join(this=item.node, side=_side(source) or None)
    join.set(
        "using", [n.copy() for n in source.join.args.get("using") or []] if source.join else []
    )
    for link in filter(None, links):
        clauses.add_condition(join, "on", link.node)
    label = into.reference.name(source)
    finding, title = f"lacks the join to `{source.label or label}`", f"Missing join to {label}"
    move = Move(
        Change.of(Clause.JOIN, finding, ADDED, ["missing", label], title),
        partial(_append, into, join),
        needs=tuple(need for link in links if link for need in link.needs),
    )
    into.joined[source] = alias, move
    return move


def _append(into: Translator, join: exp.Join, draft: Draft) -> None:
    into.answer.qualify(draft, into.ours)
    draft[into.ours].append("joins", join.copy())
