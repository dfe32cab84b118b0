"""Recognises a join that repeats rows, so that a sum or a count takes them more than once."""

from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from assay.sql.explain.explanation import Change
from assay.sql.explain.move import BROAD, REMOVED, FanOut, Move, listed, put
from assay.sql.explain.signatures import SignedQuery
from assay.sql.mutations import Clause, clauses, keys, trees
from assay.sql.mutations.query import Source
from assay.sql.mutations.trees import Draft

_COPIES = "row_copies"


def repeated_by_join(query: SignedQuery, joined: Source) -> FanOut | None:
    others = [source for source in query.sources(joined.select) if source is not joined]
    near = [k.far.source for k in query.links(joined.select) if k.near.source is joined]
    if not near or not (evidence := _evidence(query, others)):
        return None
    finding = f"joins `{query.name(joined)}`, which repeats rows of `{query.name(near[0])}`"
    return FanOut(evidence, _change(query, near[0], finding, REMOVED))


def repeated_in_aggregate(query: SignedQuery, node: exp.Expr, new: str) -> FanOut | None:
    """For a move that replaces `node` with `new`, which is as a sentence shows it."""
    for call in clauses.own_nodes(node):
        source = keys.repeatable_source(query, call)
        if source and (evidence := _evidence(query, [source])):
            finding = _counted_twice(query, source, [call])
            return FanOut(evidence, _change(query, source, finding, f"with {new} in its place"))
    return None


def count_once_moves(query: SignedQuery, select: exp.Select) -> Iterator[Move]:
    """For a reference that avoids the fan-out by being built in another way altogether."""
    for source in query.sources(select):
        calls = [
            c for c in clauses.aggregates(select) if keys.repeatable_source(query, c) is source
        ]
        if calls and source.table and source.table.primary_key:
            finding = _counted_twice(query, source, calls)
            change = _change(query, source, finding, "with each row taken once")
            yield Move(change, partial(_count_once, query, source, calls), BROAD, is_main=False)


def _counted_twice(query: SignedQuery, source: Source, calls: list[exp.Expr]) -> str:
    shown = listed(list(dict.fromkeys(map(query.show, calls))))
    return f"takes {shown} over a join that repeats rows of `{query.name(source)}`"


def _change(query: SignedQuery, repeated: Source, finding: str, remedy: str) -> Change:
    name = query.name(repeated)
    return Change.of(Clause.FAN_OUT, finding, remedy, [name], f"A join repeats rows of {name}")


def _joined_rows(select: exp.Select, grouped_by: list[exp.Expr]) -> exp.Select:
    parts = {name: select.copy().args.get(name) for name in ("from_", "joins", "where")}
    return exp.Select(**parts, group=exp.Group(expressions=[key.copy() for key in grouped_by]))


def _evidence(query: SignedQuery, sources: list[Source]) -> str:
    if not all(source.fields for source in sources):
        return ""
    rows = _joined_rows(sources[0].select, [key for each in sources for key in keys.identity(each)])
    rows = rows.select("1").having("COUNT(*) > 1").limit(1)
    if ctes := query.tree.args.get("with_"):
        rows.set("with_", ctes.copy())
    return trees.write(rows, query.dialect)


def _count_once(query: SignedQuery, source: Source, calls: list[exp.Expr], draft: Draft) -> None:
    """Gives each copy of a row its share: one over the number of copies in its group."""
    query.qualify(draft, source.select)
    select, identity = draft[source.select], keys.identity(source)
    grouped = [draft[query.meaning(key)] for key in clauses.group_keys(source.select)]
    named = {f"copy_key_{n}": key for n, key in enumerate([*identity, *grouped], start=1)}
    copies = _joined_rows(select, list(named.values()))
    copies = copies.select(*(exp.alias_(key, n) for n, key in named.items()), "COUNT(*) AS copies")
    select.append("joins", exp.Join(this=copies.subquery(_COPIES)))
    for index, (name, key) in enumerate(named.items()):
        equal = exp.EQ if index < len(identity) else exp.NullSafeEQ
        link = equal(this=exp.column(name, _COPIES), expression=exp.paren(key))
        clauses.add_condition(select, "where", link)
    for call in calls:
        value = trees.write(draft[call].this, query.dialect)
        total = f"SUM(({value}) * 1.0 / {_COPIES}.copies)"
        rows = f"SUM(CASE WHEN ({value}) IS NOT NULL THEN 1.0 / {_COPIES}.copies END)"
        forms = {"sum": total, "avg": f"{total} / {rows}", "count": f"COALESCE(ROUND({rows}), 0)"}
        put(draft, call, trees.read(forms[call.key], query.dialect))
