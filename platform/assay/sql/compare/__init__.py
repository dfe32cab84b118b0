"""Decides whether an answer's result is the reference's, as a careful analyst would."""

from assay.sql.compare.comparison import Comparison, Reference
from assay.sql.compare.difference import Difference
from assay.sql.compare.order import order_required
from assay.sql.compare.queries import compare_queries, compare_shown
from assay.sql.compare.results import compare_rows

__all__ = [
    "Comparison",
    "Difference",
    "Reference",
    "compare_queries",
    "compare_rows",
    "compare_shown",
    "order_required",
]
