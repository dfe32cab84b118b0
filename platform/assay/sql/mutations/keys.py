"""What declared keys and NOT NULL settle about a query, on any data."""

from collections.abc import Iterable

from sqlglot import exp

from assay.sql.mutations import clauses
from assay.sql.mutations.query import Field, Query, Source

_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Like, exp.ILike)
_NULL_FOR_NULL = {"LOWER", "UPPER", "DATE", "STRFTIME", "JULIANDAY", "DATE_TRUNC", "LENGTH", "ABS"}


def is_never_null(query: Query, node: exp.Expr) -> bool:
    if isinstance(node, exp.Count | exp.Literal | exp.Star):
        return True
    if isinstance(node, exp.Sum | exp.Avg | exp.Min | exp.Max):
        select = node.parent_select
        every_group_has_rows = select and select.args.get("group") and not select.find(exp.Filter)
        return bool(every_group_has_rows) and is_never_null(query, node.this)
    field = query.field(node)
    return field is not None and _is_required(field) and not _is_padded(query, field.source)


def is_filled_in_result(query: Query, node: exp.Expr) -> bool:
    """Whether the column is never NULL in the rows that the joins and filters leave."""
    field = query.field(node)
    tested = field is not None and field in _tested_fields(query, field.source.select)
    return tested or is_never_null(query, node)


def is_filled_without(query: Query, node: exp.Expr, test: exp.Expr) -> bool:
    """Whether the column's NULLs would be gone even without this test for them."""
    field = query.field(node)
    others = _binding_conditions(field.source.select) if field else []
    rejected = (_rejected_if_null(query, other) for other in others if other is not test)
    return any(field in fields for fields in rejected) or is_never_null(query, node)


def join_type_matters(query: Query, source: Source) -> bool:
    """Whether an inner and a left join to the source could give different rows."""
    tested = _tested_fields(query, source.select, but_for=source.join)
    if any(field.source is source for field in tested) or _always_finds_a_row(query, source):
        return False
    calls = clauses.aggregates(source.select)
    if not calls or source.select.args.get("group"):
        return True
    return not all(_reads_only(query, call, source) for call in calls)  # They all skip NULLs.


def pick_one_row(query: Query, select: exp.Select, nodes: Iterable[exp.Expr]) -> bool:
    """Whether no two rows of the joined sources can agree on all of these expressions."""
    return _determined(query, select, nodes)[1] >= set(query.sources(select))


def determine(query: Query, select: exp.Select, nodes: list[exp.Expr], other: exp.Expr) -> bool:
    return query.field(query.meaning(other)) in determined_fields(query, select, nodes)


def determined_fields(query: Query, select: exp.Select, nodes: list[exp.Expr]) -> set[Field]:
    return _determined(query, select, nodes)[0]


def has_distinct_rows(query: Query, select: exp.Select) -> bool:
    shown = [item.unalias() for item in select.expressions]
    if clauses.is_grouped(select):
        grouped = map(query.meaning, clauses.group_keys(select))
        return all(key in shown or determine(query, select, shown, key) for key in grouped)
    if select.is_star:
        return all(_keys(query, source) for source in query.sources(select))
    return pick_one_row(query, select, shown)


def duplicates_matter(node: exp.Expr) -> bool:
    """False where only the set of a query's rows is used, or only its first row."""
    limit = node.args.get("limit")
    if limit and not node.args.get("offset"):
        return bool(limit.expression != exp.Literal.number(1))
    parent = node.parent
    while isinstance(parent, exp.Subquery):
        parent = parent.parent
    if isinstance(parent, exp.SetOperation):
        return not parent.args.get("distinct") and duplicates_matter(parent)
    return not isinstance(parent, exp.In | exp.Exists | exp.Any | exp.All)


def repeatable_source(query: Query, call: exp.Expr) -> Source | None:
    """The one source that an aggregate adds up, unless keys rule out that its rows repeat."""
    if not isinstance(call, exp.Sum | exp.Avg | exp.Count) or isinstance(call.this, exp.Distinct):
        return None
    owners = query.owners(call)
    if len(owners) != 1 or len(query.sources((source := owners.pop()).select)) < 2:
        return None
    read = [
        column for column in source.select.find_all(exp.Column) if query.owner(column) is source
    ]
    key = {name.casefold() for name in source.table.primary_key} if source.table else set()
    by_key = [column for column in read if column.name.casefold() in key]
    return None if pick_one_row(query, source.select, by_key) else source


def identity(source: Source) -> list[exp.Expr]:
    """The columns that tell the source's rows apart: its key, or else all of them."""
    table = source.table
    names = (
        table.primary_key or [c.name for c in table.columns if c.can_be_grouped] if table else []
    )
    return [source.fields[name.casefold()].column() for name in names or source.fields]


def _reads_only(query: Query, call: exp.Expr, source: Source) -> bool:
    value = clauses.argument(call)
    return isinstance(value, exp.Column) and query.owner(value) is source


def _is_required(field: Field) -> bool:
    table = field.source.table
    column = table.column(field.name.name) if table else None
    return bool(table and column and (not column.nullable or column.name in table.primary_key))


def _is_padded(query: Query, source: Source) -> bool:
    """Whether an outer join can put NULLs in the place of the source's columns."""
    if any(join.side in ("RIGHT", "FULL") for join in clauses.joins(source.select)):
        return True
    return bool(source.join and source.join.side) and not _always_finds_a_row(query, source)


def _always_finds_a_row(query: Query, source: Source) -> bool:
    join = source.join
    links = [k for k in query.links(source.select) if k.join is join and k.far.source is source]
    children = {link.near.source for link in links}
    if not join or not source.table or len(children) != 1:
        return False
    child, sources = children.pop(), query.sources(source.select)
    if not child.table or len(clauses.conjuncts(join.args.get("on"))) > len(links):
        return False
    if sources.index(child) > sources.index(source) or _is_padded(query, child):
        return False
    pairs = {(k.near.name.name.casefold(), k.far.name.name.casefold()) for k in links}
    return all(_is_required(link.near) for link in links) and any(
        source.table.is_called(key.table)
        and pairs == set(zip(_folded(key.columns), _folded(key.references), strict=False))
        for key in child.table.foreign_keys
    )


def _folded(names: Iterable[str]) -> list[str]:
    return [name.casefold() for name in names]


def _binding_conditions(select: exp.Select, but_for: exp.Join | None = None) -> list[exp.Expr]:
    """The conditions that every row left by the joins and WHERE meets."""
    return [
        condition
        for condition in clauses.conditions(select)
        if isinstance(place := clauses.holder(condition), exp.Where | exp.Join)
        and place is not but_for
        and not place.args.get("side")
    ]


def _tested_fields(query: Query, select: exp.Select, but_for: exp.Join | None = None) -> set[Field]:
    """The fields whose NULLs a filter or an inner join throws out."""
    found = {f for c in _binding_conditions(select, but_for) for f in _rejected_if_null(query, c)}
    using = [k for k in query.using_links(select) if k.join is not but_for]
    return found | {f for k in using if k.join and not k.join.side for f in (k.near, k.far)}


def _rejected_if_null(query: Query, node: exp.Expr) -> set[Field]:
    if field := query.field(node):
        return {field}
    if isinstance(node, exp.Or):
        return _rejected_if_null(query, node.left) & _rejected_if_null(query, node.right)
    if tested := not_null_test(node):
        parts = [tested]
    elif isinstance(node, (*_COMPARISONS, exp.And, exp.Add, exp.Sub, exp.Mul, exp.Div)):
        parts = [node.left, node.right]
    elif isinstance(node, exp.In | exp.Between | exp.Paren | exp.Cast):
        parts = [node.this]
    else:
        parts = node.expressions if clauses.call_name(node) in _NULL_FOR_NULL else []
    return {field for part in parts for field in _rejected_if_null(query, part)}


def not_null_test(node: exp.Expr) -> exp.Expr | None:
    """The `x` of `x IS NOT NULL`."""
    test = node.this if isinstance(node, exp.Not) else node
    if not isinstance(test, exp.Is) or not isinstance(test.expression, exp.Null):
        return None
    return test.left if (test is not node) != bool(test.args.get("negate")) else None


def _keys(query: Query, source: Source) -> list[set[Field]]:
    """The sets of fields on which no two of the source's rows agree."""
    if table := source.table:
        declared = (key for key in (table.primary_key, *table.unique_keys) if key)
        keys = [{f for name, f in source.fields.items() if name in _folded(k)} for k in declared]
        tested = _tested_fields(query, source.select)
        return [key for key in keys if key and all(_is_required(f) or f in tested for f in key)]
    if not isinstance(source.body, exp.Select) or not clauses.is_grouped(source.body):
        return []
    grouped = [query.meaning(key) for key in clauses.group_keys(source.body)]
    key = {field for field in source.fields.values() if field.definition in grouped}
    return [key] if len(key) == len(grouped) else []


def _determined(
    query: Query, select: exp.Select, nodes: Iterable[exp.Expr]
) -> tuple[set[Field], set[Source]]:
    """The fields and the sources' rows that are fixed once these expressions are."""
    given = [query.meaning(node) for node in nodes]
    for condition in _binding_conditions(select):
        if isinstance(condition, exp.EQ) and isinstance(condition.right, exp.Literal):
            given.append(condition.left)
    known = {field for field in map(query.field, given) if field}
    links = [
        link
        for link in query.links(select)
        if not (link.join and link.join.side)
        or (link.join.side == "LEFT" and link.far.source.join is link.join)
    ]
    keys = {source: _keys(query, source) for source in query.sources(select)}
    for condition in _binding_conditions(select):
        if isinstance(condition, exp.Is) and not not_null_test(condition):
            # A left join kept only where it found nothing adds one row of NULLs, and no more.
            tested = query.field(condition.left) if condition.right == exp.Null() else None
            if tested and any(k.far is tested and k.join and k.join.side for k in links):
                keys[tested.source] = [set()]
    while True:
        fixed = {source for source in keys if any(key <= known for key in keys[source])}
        implied = {link.far for link in links if link.near in known}
        implied |= {field for source in fixed for field in source.fields.values()}
        if implied <= known:
            return known, fixed
        known |= implied
