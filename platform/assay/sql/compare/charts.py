"""Compares two charts by the values that they draw."""

from collections.abc import Mapping

from assay.core.charts import Chart
from assay.sql.rows import Rows


def chart_fault(
    ours: Chart, theirs: Chart | None, expected: Rows, actual: Rows, column_map: Mapping[int, int]
) -> str | None:
    if theirs is None:
        return f"The answer has no chart, and the reference has a {ours.type} chart."
    if theirs.type != ours.type:
        return f"The chart's type is {theirs.type} instead of {ours.type}."
    if theirs.series and not ours.series:
        return "The chart is split into series, and the reference's is not."
    for role, name in ours.columns.items():
        i, j = position(expected, name), position(actual, theirs.columns.get(role))
        if i is None or j is None or not _same_values(actual, j, column_map.get(i)):
            return f"The chart's {role} does not show the reference's \"{name}\"."
    return None


def position(result: Rows, name: str | None) -> int | None:
    if name in result.columns:
        return result.columns.index(name)
    folded = [column.casefold() for column in result.columns]
    return folded.index(name.casefold()) if name and name.casefold() in folded else None


def _same_values(result: Rows, j: int, other: int | None) -> bool:
    if j == other:
        return True
    return other is not None and bool(result.rows) and all(r[j] == r[other] for r in result.rows)
