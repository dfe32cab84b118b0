"""Lets a correlated subquery on PostgreSQL use the indexes of a filtered table.

The fence keeps a query's own conditions off other people's rows, where a failure would give a value
away. It keeps them off the indexes too, so PostgreSQL reads the whole table for each outer row.
SQLite indexes the filtered rows by itself, and DuckDB turns the subquery into a join.
"""

from sqlglot import exp

from assay.sql.guard.scopes import Scopes, Source
from assay.sql.guard.statement import Statement
from assay.sql.row_security.filters import ROW

_NEVER_FAIL = {
    *(exp.Where, exp.Having, exp.And, exp.Or, exp.Not, exp.Paren),
    *(exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between, exp.In, exp.Is),
    *(exp.Identifier, exp.Literal, exp.Null, exp.Boolean, exp.DataType),
}


def can_go_unfenced(table: exp.Expr, scopes: Scopes) -> bool:
    """In a correlated subquery whose conditions cannot fail, there is nothing to fence off."""
    select = _subquery_around(table)
    if select is None:
        return False
    clauses = [select.args.get("where"), select.args.get("having")]
    clauses += [join.args.get("on") for join in select.args.get("joins") or []]
    nodes = [node for clause in clauses if clause for node in clause.walk()]
    return (
        all(map(_is_stored, scopes.sources(select)))
        and all(_never_fails(node, scopes) for node in nodes)
        and any(_is_from_outside(node, select, scopes) for node in nodes)
    )


def correlation(table: exp.Expr, scopes: Scopes, statement: Statement) -> str | None:
    """An equality that ties the table to the outer row, to repeat inside the fence.

    Only one: whether a second is evaluated would tell that the first met another person's row.
    """
    select, alias = _subquery_around(table), table.args.get("alias")
    # A fenced EXISTS becomes a hash join, which this would prevent.
    if select is None or isinstance(select.parent, exp.Exists) or (alias and alias.columns):
        return None
    where = select.args.get("where")
    for test in _conjuncts(where.this) if where else []:
        sides = [test.this, test.expression] if isinstance(test, exp.EQ) else []
        inner = [side for side in sides if _owner(side, scopes, among=[table])]
        outer = [side for side in sides if _is_from_outside(side, select, scopes) and side.table]
        if inner and outer:
            own = slice(*statement.span(inner[0].this))
            theirs = slice(*statement.span(outer[0].args["table"], outer[0].this))
            return f"{ROW}.{statement.text[own]} = {statement.text[theirs]}"
    return None


def _subquery_around(table: exp.Expr) -> exp.Select | None:
    """The SELECT that reads the table, if no condition from further out can move into it."""
    select = table.parent.parent if isinstance(table.parent, exp.From | exp.Join) else None
    if not isinstance(select, exp.Select):
        return None
    holder = select.parent.parent if isinstance(select.parent, exp.Subquery) else None
    if isinstance(holder, exp.Lateral):
        limit = select.args.get("limit")
        return select if isinstance(limit, exp.Limit) and limit.expression.is_int else None
    is_a_value = isinstance(holder, exp.Select | exp.Alias | exp.Ordered | exp.Binary | exp.Func)
    return select if is_a_value or isinstance(select.parent, exp.Exists) else None


def _conjuncts(condition: exp.Expr) -> list[exp.Expr]:
    condition = condition.unnest()
    return list(condition.flatten()) if isinstance(condition, exp.And) else [condition]


def _owner(node: exp.Expr, scopes: Scopes, among: list[exp.Expr] | None = None) -> Source | None:
    if not isinstance(node, exp.Column) or node.is_star or node.db:
        return None
    owners = scopes.owners(node)
    if len(owners) == 1 and (among is None or any(owners[0].node is each for each in among)):
        return owners[0]
    return None


def _is_from_outside(node: exp.Expr, select: exp.Select, scopes: Scopes) -> bool:
    inside = [source.node for source in scopes.sources(select)]
    return bool(_owner(node, scopes)) and not _owner(node, scopes, among=inside)


def _is_stored(source: Source) -> bool:
    """A column of a view, a CTE or a derived table can stand for any expression."""
    return source.table is not None and not source.table.is_view


def _never_fails(node: exp.Expr, scopes: Scopes) -> bool:
    match node:
        case exp.Column():
            owner = _owner(node, scopes)
            return bool(owner and _is_stored(owner) and node.name.lower() in owner.columns)
        case exp.Cast():  # A literal is read before any row is.
            return bool(node.this.is_string) and node.is_type(*exp.DataType.TEMPORAL_TYPES)
    return type(node) in _NEVER_FAIL
