"""Saves time that Python and the ORM would spend in every test, and changes no query.

Nearly half of the tests' time goes to building SQL. CI runs on Django as it is shipped.
"""

from functools import lru_cache
from types import FunctionType, SimpleNamespace

from django.db.backends.sqlite3.base import SQLiteCursorWrapper
from django.db.models import Field
from django.db.models.expressions import BaseExpression
from django.db.models.manager import BaseManager
from django.db.models.sql.compiler import SQLCompiler


def on_a_large_stack(function, *arguments):
    """Python maps and unmaps memory for each call that passes the end of its 16 KB of stack."""
    return function(*arguments)


on_a_large_stack.__code__ = on_a_large_stack.__code__.replace(co_stacksize=1 << 15)


def speed_up_the_orm():
    _count_outside_the_class(Field, "__init__")
    _count_outside_the_class(BaseManager, "_set_creation_counter")
    BaseExpression.__copy__ = _copy
    SQLCompiler.get_select = _get_select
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


_selects = {}


def _get_select(compiler, with_col_aliases=False, *, compute=SQLCompiler.get_select):
    """Keeps the list of all of a model's columns."""
    query = compiler.query
    has_more = query.select_related or query.annotations or query.extra or query.external_aliases
    has_fewer = not query.default_cols or query.selected is not None or query.deferred_loading[0]
    if has_more or has_fewer or with_col_aliases:
        return compute(compiler, with_col_aliases)
    key = query.model, query.get_initial_alias(), compiler.connection.vendor
    return _selects.get(key) or _selects.setdefault(key, compute(compiler))


def _convert_query(cursor, query, *, param_names=None, compute=SQLiteCursorWrapper.convert_query):
    if param_names is None:
        return _with_question_marks(compute, query)
    return compute(cursor, query, param_names=param_names)


@lru_cache(maxsize=2048)
def _with_question_marks(compute, query):
    return compute(None, query)
