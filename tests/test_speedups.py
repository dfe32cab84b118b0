"""The tests must send the database the very statements that Django would."""

import re
from unittest.mock import patch

import pytest
from django.db.models.sql.compiler import SQLCompiler
from django.db.models.sql.query import Query

from tests.support import speedups
from tests.support.api import Api
from tests.support.scripts import run_shop
from tests.support.steps import end_series
from tests.support.visitor import Visitor


@pytest.fixture
def use_assay(push_shop, cast):
    def use_assay():
        end_series()
        push_shop(prompt="Be brief.")
        run = run_shop().json["id"]
        Api(cast.vera)("GET", "inbox/")
        assert Visitor(cast.vera, "run", "shop", run).get().status_code == 200

    return use_assay


def in_words(query):
    joins = {alias: table.join_type for alias, table in query.alias_map.items()}
    return re.sub(r" at 0x\w+", "", repr([query.where, joins, query.alias_refcount]))


def test_a_kept_filter_is_the_one_that_django_builds(use_assay):
    own, kept = [], []

    def both(query, *arguments, **options):
        speedups.add_q(other := query.clone(), *arguments, **options)
        speedups.djangos_add_q(query, *arguments, **options)
        own.append(in_words(query))
        kept.append(in_words(other))

    with patch.object(Query, "add_q", both):
        use_assay()
    assert len(own) > 50
    assert kept == own


def test_a_select_from_a_template_is_the_one_that_django_compiles(use_assay):
    own, kept = [], []

    def both(compiler, **options):
        statement = speedups.djangos_as_sql(compiler, **options)
        if type(compiler) is SQLCompiler:
            other = compiler.query.get_compiler(connection=compiler.connection)
            kept.append((speedups.as_sql(other, **options), other.select))
            own.append((statement, compiler.select))
        return statement

    with patch.object(SQLCompiler, "as_sql", both):
        use_assay()
    assert len(own) > 50
    assert kept == own
