"""Finds where a query asks what time it is."""

from collections.abc import Iterator

from sqlglot import exp

from assay.sql.mutations import clauses
from assay.sql.mutations.query import Query
from assay.sql.parsing import columns_read
from assay.sql.weaknesses.coverage import views_beneath
from assay.sql.weaknesses.report import Kind, Weakness

_KEYWORDS = (
    exp.CurrentDate,
    exp.CurrentTime,
    exp.CurrentTimestamp,
    exp.Localtime,
    exp.Localtimestamp,
)
_CALLS = {
    *("NOW", "TODAY", "CLOCK_TIMESTAMP", "STATEMENT_TIMESTAMP", "TRANSACTION_TIMESTAMP"),
    *("GET_CURRENT_TIME", "GET_CURRENT_TIMESTAMP", "CURRENT_LOCALTIME", "CURRENT_LOCALTIMESTAMP"),
    *("CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIMESTAMP"),
}
# With only this many arguments, each takes the present for the moment that was left out.
_DEFAULTS_TO_NOW = {
    "DATE": 0,
    "TIME": 0,
    "DATETIME": 0,
    "JULIANDAY": 0,
    "UNIXEPOCH": 0,
    "STRFTIME": 1,
    "AGE": 1,
}
_MOMENTS = {"now", "today", "tomorrow", "yesterday"}


def clock_dependence(sql: str, query: Query) -> Weakness | None:
    used = next(map(query.show, _readings(query)), "")
    views = views_beneath(list(columns_read(sql, query.catalog)), query.catalog)
    for table, view in () if used else views:
        if not table.is_materialized and any(_readings(Query(view.text, query.catalog))):
            used = f"the view `{table.label}`"
    sentence = f"The reference reads the clock through {used}, so its result changes with time."
    return Weakness(Kind.CLOCK, sentence) if used else None


def _readings(query: Query) -> Iterator[exp.Expr]:
    for node in query.tree.walk():
        name = clauses.call_name(node)
        lacks_moment = len(node.expressions) == _DEFAULTS_TO_NOW.get(name)
        is_own = name in query.rules.clock_functions or name in query.rules.utc_clock_functions
        if isinstance(node, _KEYWORDS) or name in _CALLS or is_own or lacks_moment:
            yield node
        elif node.is_string and node.parent and _is_read_as_a_moment(query, node, node.parent):
            yield node.parent


def _is_read_as_a_moment(query: Query, text: exp.Expr, user: exp.Expr) -> bool:
    if text.name.strip().casefold() not in _MOMENTS:
        return False
    if isinstance(user, exp.Cast):
        return user.to.is_type(*exp.DataType.TEMPORAL_TYPES)
    if clauses.call_name(user) in (*_DEFAULTS_TO_NOW, "TIMEDIFF"):
        return True
    fields = filter(None, map(query.field, user.iter_expressions()))
    columns = (f.source.table.column(f.name.name) for f in fields if f.source.table)
    is_dated = any(c.type.casefold().startswith(("date", "time")) for c in columns if c)
    return query.rules.reads_moment_words and is_dated
