"""The tests must send the database the very statements that Django would."""

from itertools import product
from operator import methodcaller as call
from unittest.mock import patch

from django.db.models import Q, Window
from django.db.models.functions import RowNumber
from django.db.models.sql.compiler import SQLCompiler
from django.db.models.sql.query import Query

from evals.models import Run
from tests.support import speedups
from workspaces.models import Version, Workspace

CONDITIONS = [
    *[Q(pk=1), Q(pk=2), ~Q(pk=1), Q(pk=1) | Q(agent="a"), Q(pk=1) & Q(agent="a"), Q(agent=1)],
    *[Q(agent=True), Q(workspace=Workspace(pk=1)), Q(workspace=Workspace(pk=2)), Q(version=None)],
    *[Q(version__number=1) & Q(pk=1), Q(version__number=1) | Q(pk=1)],
    *[Q(version__in=Version.objects.all()), ~Q(results=1), Q(total=Window(RowNumber()))],
]
ENDINGS = [
    *[call("all"), call("reverse"), call("distinct"), call("__getitem__", slice(1, 3))],
    *[call("order_by", *names) for names in ([], ["agent"], ["-agent"], ["version__number"])],
    *[call(how, name) for how in ("values", "only", "defer") for name in ("agent", "status")],
    *[call("select_related", name) for name in ("workspace", "version", "version__snapshot")],
    *[call("filter", baseline__agent="a"), call("order_by", "evaluator__kind")],
]


def statements(add_q, as_sql):
    with patch.object(Query, "add_q", add_q), patch.object(SQLCompiler, "as_sql", as_sql):
        queries = [end(Run.objects.filter(where)) for where, end in product(CONDITIONS, ENDINGS)]
        return [each.query.sql_with_params() for each in queries]


def test_queries_that_differ_in_one_respect_get_djangos_own_sql():
    own = statements(speedups.djangos_add_q, speedups.djangos_as_sql)
    assert len(set(own)) == len(CONDITIONS) * len(ENDINGS)
    assert statements(speedups.add_q, speedups.as_sql) == own
