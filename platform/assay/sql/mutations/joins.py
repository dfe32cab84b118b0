"""Mistakes in joins: the wrong type, the wrong key, and one join too many."""

from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from assay.sql.catalog import ForeignKey, Table
from assay.sql.mutations import clauses, keys
from assay.sql.mutations.clauses import Clause
from assay.sql.mutations.mistake import Mistake, swap
from assay.sql.mutations.query import Field, Query, Source
from assay.sql.mutations.trees import Draft


def join_mistakes(query: Query, select: exp.Select) -> Iterator[Mistake]:
    for source in query.sources(select):
        yield from _other_type(query, source)
    for condition in clauses.conditions(select):
        yield from _other_key(query, condition)
    if _counts_rows(select) and (fan_out := next(_fan_outs(query, select), None)):
        yield fan_out


def _other_type(query: Query, source: Source) -> Iterator[Mistake]:
    join = source.join
    if not join or not (join.args.get("on") or join.args.get("using")):
        return
    if join.kind not in ("", "INNER", "OUTER"):
        return
    if join.side in ("RIGHT", "FULL") or keys.join_type_matters(query, source):
        side = "" if join.side else "LEFT"
        old, new = clauses.join_name(join.side), clauses.join_name(side)
        description = f"uses `{new}` for the `{old}` to `{source.label}`"
        yield Mistake(Clause.JOIN_TYPE, description, lambda d: clauses.set_side(d[join], side))


def _other_key(query: Query, condition: exp.Expr) -> Iterator[Mistake]:
    """Joins on a table's own key, in the place of its reference to the other table."""
    ends = query.ends(condition)
    for part, field in zip(("this", "expression"), ends or (), strict=False):
        table = field.source.table
        if not table or len(table.primary_key) != 1:
            continue
        key = field.source.fields.get(table.primary_key[0].casefold())
        if key and key is not field and _type(key) == _type(field):
            wrong = condition.copy()
            wrong.set(part, key.column())
            yield swap(query, Clause.JOIN_CONDITION, condition, wrong)
            return


def _type(field: Field) -> str:
    column = field.source.table.column(field.name.name) if field.source.table else None
    return column.type.casefold() if column else ""


def _counts_rows(select: exp.Select) -> bool:
    calls = clauses.aggregates(select)
    adding = (call for call in calls if isinstance(call, exp.Sum | exp.Avg | exp.Count))
    return any(not isinstance(call.this, exp.Distinct) for call in adding)


def _fan_outs(query: Query, select: exp.Select) -> Iterator[Mistake]:
    taken = {s.name for each in query.selects for s in query.sources(each)}
    taken |= {table.name.casefold() for table in query.tree.find_all(exp.Table)}
    for source in query.sources(select):
        for child in query.catalog.tables:
            for key in child.foreign_keys if child.name.casefold() not in taken else ():
                if join := _join_to_many(query, source, child, key):
                    description = f"joins `{child.label}`, which repeats rows of `{source.label}`"
                    yield Mistake(Clause.FAN_OUT, description, partial(_add, query, select, join))


def _join_to_many(query: Query, parent: Source, child: Table, key: ForeignKey) -> exp.Join | None:
    if not parent.table or not parent.table.is_called(key.table) or len(key.references) != 1:
        return None
    target = parent.fields.get(key.references[0].casefold())
    if not target or key.columns in (child.primary_key, *child.unique_keys):
        return None
    schema = query.identifier(child.schema) if child.label != child.name else None
    table = exp.Table(this=query.identifier(child.name), db=schema)
    column = exp.Column(this=query.identifier(key.columns[0]), table=table.this.copy())
    return exp.Join(this=table, on=exp.EQ(this=column, expression=target.column()))


def _add(query: Query, select: exp.Select, join: exp.Join, draft: Draft) -> None:
    query.qualify(draft, select)
    draft[select].append("joins", join.copy())
