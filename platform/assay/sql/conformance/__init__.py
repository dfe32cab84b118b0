"""The tests that every kind of warehouse must pass. Subclass AdapterSuite in a pytest module."""

import pytest

pytest.register_assert_rewrite(f"{__name__}.reading", f"{__name__}.filtering")

from assay.sql.conformance.filtering import FilteringTests  # noqa: E402
from assay.sql.conformance.reading import ReadingTests  # noqa: E402


class AdapterSuite(ReadingTests, FilteringTests):
    pass
