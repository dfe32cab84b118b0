"""Flaws in what a reference adds up: a late LIMIT, rows that a join repeats, a bare column."""

from collections.abc import Iterator, Sequence

from sqlglot import exp

from assay.sql.edits import Edit
from assay.sql.mutations import clauses, keys, trees
from assay.sql.mutations.query import Field, Source
from assay.sql.reference_flaws.flaw import Flaw, Suspect
from assay.sql.reference_flaws.reference_query import ReferenceQuery, after, before, replacing

_AFTER_ROWS = ("expressions", "group", "having", "qualify", "order")


def limit_after_aggregate(query: ReferenceQuery, select: exp.Expr) -> Iterator[Suspect]:
    """`SELECT SUM(x) ... ORDER BY x LIMIT 10` sums every row, and then limits the one sum."""
    order, limit = select.args.get("order"), select.args.get("limit")
    if not (isinstance(select, exp.Select) and order and limit) or select.args.get("group"):
        return
    if not clauses.aggregates(select) or clauses.aggregates(order) or select.args.get("having"):
        return
    start = trees.span(order)[0]
    end = max(trees.span(part)[1] for part in (limit, select.args.get("offset")) if part)
    mend = _over_subquery(query, select, "kept", ["expressions"], tail=query.sql[start:end])
    yield Suspect(
        kind=Flaw.LIMIT_AFTER_AGGREGATE,
        finding=f"applies {query.quoted(limit)} after "
        f"{query.quoted(clauses.aggregates(select)[0])} has already taken in every row",
        mends=[[*mend, Edit(query.rows_span(select)[1], end, "")]],
        advice="Sort and limit the rows in a subquery, and aggregate outside it.",
        is_evident=limit.expression != exp.Literal.number(1),
    )


def repeated_rows(query: ReferenceQuery, select: exp.Expr) -> Iterator[Suspect]:
    """A sum or an average of one table's values, over a join that repeats that table's rows."""
    if not isinstance(select, exp.Select) or not _has_plain_groups(select):
        return
    calls = clauses.aggregates(select)
    grouped = [query.written(query.meaning(key)) for key in clauses.group_keys(select)]
    sums: dict[Source, list[exp.Expr]] = {}
    for call in filter(_adds_values, calls):
        if source := keys.repeatable_source(query, call):
            sums.setdefault(source, []).append(call)
    sums = {s: own for s, own in sums.items() if _is_repeated(query, s, own[0], grouped)}
    if not sums:
        return
    copies, firsts = [], []
    for number, (source, own) in enumerate(sums.items(), start=1):
        row = _identity(query, source)
        within = f"PARTITION BY {', '.join([*row, *grouped])} ORDER BY {row[0]}"
        copies.append(f"ROW_NUMBER() OVER ({within}) AS copy_{number}")
        firsts += [before(call.this, f"CASE WHEN copy_{number} = 1 THEN ") for call in own]
        firsts += [after(call.this, " END") for call in own]
    mends = [[*firsts, *_over_subquery(query, select, "joined", _AFTER_ROWS, copies)]]
    source, own = next(iter(sums.items()))
    if all(query.owners(call) <= {source} for call in calls):
        told_apart = [f"{key} AS key_{n}" for n, key in enumerate(_identity(query, source), 1)]
        once = _over_subquery(query, select, "once", _AFTER_ROWS, told_apart, distinct=True)
        is_row_level = all(query.field(query.meaning(key)) for key in clauses.group_keys(select))
        if is_row_level:  # This one is the plainer, but it also changes COUNT(*).
            mends.insert(0 if all(map(query.owners, calls)) else 1, once)
    yield Suspect(
        kind=Flaw.REPEATED_ROWS,
        finding=f"takes {query.quoted(own[0])} over a join that repeats rows of `{source.label}`",
        mends=mends,
        advice="Take each of those rows once, unless the repeats are meant.",
    )


def bare_column(query: ReferenceQuery, select: exp.Expr) -> Iterator[Suspect]:
    """A column that is neither grouped nor aggregated, and has several values in one group."""
    if not isinstance(select, exp.Select) or not clauses.is_grouped(select) or select.is_star:
        return
    calls = set(clauses.aggregates(select))
    is_one_extreme = len(calls) == 1 and isinstance(next(iter(calls)), exp.Min | exp.Max)
    if not _has_plain_groups(select) or (
        is_one_extreme and query.rules.bare_columns_follow_extreme
    ):
        return
    given = clauses.group_keys(select)
    grouped = [query.meaning(key) for key in given]
    settled = keys.determined_fields(query, select, given)
    by = f" GROUP BY {', '.join(map(query.written, grouped))}" if given else ""
    bare = {
        query.written(column): column
        for column in _unaggregated(query, select, grouped)
        if query.field(column) not in settled and not _is_in_other_aggregate(query, select, column)
    }
    varying = [
        column
        for text, column in bare.items()
        if query.ask(
            select,
            f"SELECT 1 AS found FROM (SELECT COUNT(DISTINCT {text}) AS n {query.rows_of(select)}"
            f"{by}) AS counted WHERE n > 1 LIMIT 1",
        )
    ]
    if not varying:
        return
    added = ", ".join(map(query.written, varying))
    end = trees.span(given[-1])[1] if given else query.rows_span(select)[1]
    yield Suspect(
        kind=Flaw.BARE_COLUMN,
        finding=f"uses {query.quoted(varying[0])}, which is neither grouped nor aggregated, "
        "so chance picks one of its values",
        mends=[[Edit(end, end, f", {added}" if given else f" GROUP BY {added}")]],
        advice="Group by it.",
    )


def _has_plain_groups(select: exp.Select) -> bool:
    group = select.args.get("group")
    if group and (group.args.get("all") or group.find(exp.Rollup, exp.Cube, exp.GroupingSets)):
        return False
    return bool(select.args.get("from_"))


def _unaggregated(
    query: ReferenceQuery, select: exp.Select, grouped: list[exp.Expr]
) -> Iterator[exp.Column]:
    def is_settled(node: exp.Expr) -> bool:
        return (
            clauses.is_aggregate(node)
            or isinstance(node, exp.Query | exp.Filter | exp.WithinGroup)
            or node in grouped
        )

    later = [select.args.get(name) for name in ("having", "order") if grouped]
    for part in filter(None, [*select.expressions, *later]):
        for node in part.dfs(prune=is_settled):
            source = query.owner(node) if isinstance(node, exp.Column) else None
            if isinstance(node, exp.Column) and source and source.select is select:
                yield from [] if node in grouped else [node]


def _is_in_other_aggregate(query: ReferenceQuery, select: exp.Select, column: exp.Expr) -> bool:
    """Only the warehouse knows all its aggregates. Over no rows, one still gives a row."""
    call = column.find_ancestor(exp.Anonymous, exp.Select)
    if not isinstance(call, exp.Anonymous):
        return False
    over_nothing = f"SELECT {query.written(call)} {query.rows_of(select, '1 = 0')}"
    return bool(query.ask(select, over_nothing)) or _is_in_other_aggregate(query, select, call)


def _adds_values(call: exp.Expr) -> bool:
    """Not `SUM(CASE WHEN ... THEN 1 END)`, which counts the joined rows as COUNT(*) does."""
    if not isinstance(call, exp.Sum | exp.Avg):
        return False
    values = call.this.dfs(prune=lambda node: isinstance(node, exp.Predicate))
    return any(isinstance(node, exp.Column) for node in values)


def _identity(query: ReferenceQuery, source: Source) -> list[str]:
    return [trees.write(column, query.dialect) for column in keys.identity(source)]


def _is_repeated(query: ReferenceQuery, source: Source, call: exp.Expr, grouped: list[str]) -> bool:
    def has_copies(rows: str, by: list[str]) -> bool:
        sql = f"SELECT 1 AS found {rows} GROUP BY {', '.join(by)} HAVING COUNT(*) > 1 LIMIT 1"
        return bool(query.ask(source.select, sql))

    row = _identity(query, source)
    joined = query.rows_of(source.select, f"({query.written(call.this)}) IS NOT NULL")
    if not row or not has_copies(joined, [*row, *grouped]):
        return False
    # Without a key, equal rows of the table itself cannot be told from a join's copies.
    has_key = bool(source.table and source.table.primary_key)
    return has_key or not has_copies(f"FROM {query.written(source.node)}", row)


def _over_subquery(
    query: ReferenceQuery,
    select: exp.Select,
    name: str,
    outer: Sequence[str],
    more: Sequence[str] = (),
    *,
    distinct: bool = False,
    tail: str = "",
) -> list[Edit]:
    """Moves FROM and WHERE into a subquery, from which the `outer` clauses then read."""
    labels: dict[Field, str] = {}
    items, edits = [], []
    parts = [part for part in select.iter_expressions() if part.arg_key in outer]
    for column in (each for part in parts for each in part.find_all(exp.Column, bfs=False)):
        field = query.field(column)
        if not field or field.source.select is not select:
            continue
        if field not in labels:
            is_taken = any(other.name.name.casefold() == column.name.casefold() for other in labels)
            own = trees.write(column.this, query.dialect)
            labels[field] = f"value_{len(labels)}" if is_taken else own
            items.append(query.written(column) + f" AS {labels[field]}" * is_taken)
        edits.append(replacing(column, f"{name}.{labels[field]}"))
    listed = ", ".join([*items, *more]) or "1 AS one"
    rows = f"{query.rows_of(select)} {tail}".strip()
    inner = f"FROM (SELECT {'DISTINCT ' * distinct}{listed} {rows}) AS {name}"
    return [*edits, Edit(*query.rows_span(select), inner)]
