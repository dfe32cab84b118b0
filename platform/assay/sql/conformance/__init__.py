"""The tests that every kind of warehouse must pass. Subclass AdapterSuite in a pytest module."""

import pytest

pytest.register_assert_rewrite(f"{__name__}.reads", f"{__name__}.row_rules")

from assay.sql.conformance.reads import ReadingTests  # noqa: E402
from assay.sql.conformance.row_rules import FilteringTests  # noqa: E402


class AdapterSuite(ReadingTests, FilteringTests):
    pass
