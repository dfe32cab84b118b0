"""Saves time that Python and the ORM would spend in every test, and changes no query.

Without this, two fifths of the tests' time goes to the ORM. CI runs on Django as it is shipped.
"""

from functools import lru_cache
from types import FunctionType, SimpleNamespace

from django.core.exceptions import EmptyResultSet, FullResultSet
from django.db.backends.sqlite3.base import SQLiteCursorWrapper
from django.db.models import Field, Model, Q
from django.db.models.expressions import BaseExpression, Col
from django.db.models.manager import BaseManager
from django.db.models.sql.compiler import SQLCompiler
from django.db.models.sql.query import Query
from django.db.models.sql.where import ExtraWhere, WhereNode

djangos_add_q, djangos_as_sql = Query.add_q, SQLCompiler.as_sql
djangos_convert_query = SQLiteCursorWrapper.convert_query
_filtered, _templates = {}, {}


def on_a_large_stack(function, *arguments):
    """Python maps and unmaps memory for each call that passes the end of its 16 KB of stack."""
    return function(*arguments)


on_a_large_stack.__code__ = on_a_large_stack.__code__.replace(co_stacksize=1 << 15)


def speed_up_the_orm():
    _count_outside_the_class(Field, "__init__")
    _count_outside_the_class(BaseManager, "_set_creation_counter")
    BaseExpression.__copy__ = _copy
    Query.add_q = add_q
    SQLCompiler.as_sql = as_sql
    SQLiteCursorWrapper.convert_query = _convert_query


def _count_outside_the_class(owner, name):
    """Each write to a class makes Python forget all its lookups there, and in every subclass."""
    method = vars(owner)[name]
    counters = SimpleNamespace(**{k: v for k, v in vars(owner).items() if type(v) is int})
    scope = {**method.__globals__, owner.__name__: counters}
    setattr(owner, name, FunctionType(method.__code__, scope, argdefs=method.__defaults__))


def _copy(expression):
    twin = object.__new__(type(expression))
    vars(twin).update(expression.__getstate__())
    return twin


def add_q(query, condition, reuse_all=False):
    """Builds a query's first filter only once. Every test has the same few ids."""
    is_first = not (query.alias_map or query.where or query.annotations or reuse_all)
    if not (is_first and query.alias_cols and (key := _plain_condition(condition))):
        return djangos_add_q(query, condition, reuse_all)
    if (built := _filtered.get((query.model, key))) is None:
        djangos_add_q(built := Query(query.model), condition)
        _filtered[query.model, key] = built
    query.where, query.used_aliases = built.where.clone(), built.used_aliases.copy()
    query.alias_map, query.alias_refcount = built.alias_map.copy(), built.alias_refcount.copy()
    query.table_map = {table: aliases.copy() for table, aliases in built.table_map.items()}
    query._lookup_joins = built._lookup_joins
    return None


def _plain_condition(condition):
    """A key, or None unless it only tests for equality with ids and texts."""
    if isinstance(condition, Q) and not condition.negated:
        parts = tuple(map(_plain_condition, condition.children))
        return (condition.connector, parts) if parts and all(parts) else None
    name, value = condition if isinstance(condition, tuple) else ("", None)
    plain = value.pk if isinstance(value, Model) else value
    return (name, type(value), plain) if "__" not in name and isinstance(plain, int | str) else None


def as_sql(compiler, **options):
    """Compiles all of a plain SELECT but its WHERE only once."""
    query = compiler.query
    if options or type(compiler) is not SQLCompiler or not _is_plain(query):
        return djangos_as_sql(compiler, **options)
    try:
        where, params = compiler.compile(query.where)
    except (EmptyResultSet, FullResultSet):
        return djangos_as_sql(compiler)
    shape = _shape(query)
    if shape not in _templates:
        _templates[shape] = _template(compiler)
    before, after, state = _templates[shape]
    vars(compiler).update(state)
    return before + where + after, tuple(params)


def _is_plain(query):
    return (
        not (query.annotations or query.combinator or query.extra or query._filtered_relations)
        and all(type(column) is Col for column in query.select)
        and all(type(order) is str and "__" not in order for order in query.order_by)
        and not (query.where.contains_aggregate or query.where.contains_over_clause)
    )


def _shape(query):
    tables = [
        (alias, table.parent_alias, table.join_type, id(vars(table).get("join_field")))
        for alias, table in query.alias_map.items()
    ]
    return query.model, repr(vars(query) | {"where": None, "alias_map": tables})


def _template(compiler):
    """The SQL before and after the condition, and what a compiler needs to read the rows."""
    query = compiler.query.clone()
    query.where = WhereNode([ExtraWhere(["..."], [])])
    blank = query.get_compiler(connection=compiler.connection)
    sql, params = djangos_as_sql(blank)
    assert not params, sql
    before, after = sql.split("(...)")
    converters = blank.get_converters([column for column, _, _ in blank.select])
    names = ("select", "klass_info", "annotation_col_map", "col_count", "has_extra_select")
    state = {name: getattr(blank, name) for name in names}
    return before, after, state | {"get_converters": lambda columns: converters}


def _convert_query(cursor, query, *, param_names=None):
    if param_names is None:
        return _with_question_marks(query)
    return djangos_convert_query(cursor, query, param_names=param_names)


@lru_cache(maxsize=2048)
def _with_question_marks(query):
    return djangos_convert_query(None, query)
