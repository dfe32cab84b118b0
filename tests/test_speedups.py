"""The tests must send the database the very statements that Django would."""

from unittest.mock import patch

from django.db.models.sql.compiler import SQLCompiler

from tests.support import speedups
from tests.support.api import Api
from tests.support.scripts import run_shop
from tests.support.steps import end_series
from tests.support.visitor import Visitor


def test_a_select_from_a_template_is_the_one_that_django_compiles(push_shop, cast):
    pairs = []

    def both(compiler, **options):
        own = speedups.djangos_as_sql(compiler, **options)
        if not options and type(compiler) is SQLCompiler:
            other = compiler.query.get_compiler(connection=compiler.connection)
            statement = speedups.as_sql(other)
            if "get_converters" in vars(other):
                pairs.append([(own, compiler.select), (statement, other.select)])
        return own

    end_series()
    with patch.object(SQLCompiler, "as_sql", both):
        push_shop(prompt="Be brief.")
        run = run_shop().json["id"]
        Api(cast.vera)("GET", "inbox/")
        assert Visitor(cast.vera, "run", "shop", run).get().status_code == 200
    assert len(pairs) > 50
    assert [templated for _, templated in pairs] == [own for own, _ in pairs]
