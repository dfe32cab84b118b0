"""Expected and Actual: the two sides of an attempt, in one shape."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor, log10
from typing import Any

from django.utils.safestring import SafeString

from assay.cases import Case
from assay.charts import Chart
from assay.screens.charts import chart_data
from assay.screens.runs.cells import Places, differing_cells, missing_columns
from assay.screens.runs.highlighting import highlight_differences
from evals.models import Attempt


@dataclass(frozen=True, kw_only=True)
class Side:
    query: SafeString
    rows: Mapping[str, Any] | None
    far_rows: Mapping[str, Any] | None  # The differing rows, where some lie beyond the sample.
    chart: Chart | None
    text: str
    marked_cells: Places
    missing_columns: Collection[int] = ()
    alternatives: tuple[str, ...] = ()

    @cached_property
    def drawing(self) -> dict[str, Any] | None:
        return (
            chart_data(self.chart, self.rows)
            if self.chart and self.rows and "is_withheld" not in self.rows
            else None
        )

    @property
    def marked_rows(self) -> list[tuple[list[tuple[Any, bool]], bool]]:
        """Each row's values, with whether each is marked, and whether the row differs."""
        sample = self.rows or {"rows": []}
        return [
            (
                [(value, (at, column) in self.marked_cells) for column, value in enumerate(row)],
                at in sample["differing"],
            )
            for at, row in enumerate(sample["rows"])
        ]


def sides_of(case: Case, attempt: Attempt | None) -> dict[str, Side]:
    evidence = (attempt.evidence if attempt else None) or {}
    trace = attempt.trace if attempt else None
    reference = evidence.get("reference_sql", case.sql)
    expected_query, actual_query = highlight_differences(reference, trace.sql if trace else "")
    expected_cells, actual_cells = differing_cells(evidence)
    sides = {
        "expected": Side(
            query=expected_query,
            rows=evidence.get("expected"),
            far_rows=_far_rows(evidence, "expected", "missing"),
            chart=case.chart,
            text=case.text,
            marked_cells=expected_cells,
            missing_columns=missing_columns(evidence),
            alternatives=tuple(sql for sql in case.references if sql != reference),
        ),
        "actual": Side(
            query=actual_query,
            rows=evidence.get("actual"),
            far_rows=_far_rows(evidence, "actual", "extra"),
            chart=Chart(**trace.chart) if trace and trace.chart else None,
            text=trace.text if trace else "",
            marked_cells=actual_cells,
        ),
    }
    _share_a_scale([side.drawing for side in sides.values() if side.drawing])
    return sides


def _share_a_scale(drawings: list[dict[str, Any]]) -> None:
    """Two charts that each fill their own axis would look alike, however far apart they are."""
    series = [each for drawing in drawings for each in drawing.get("series", ())]
    highest = max((point["y"] or 0 for each in series for point in each["points"]), default=0)
    if len(drawings) > 1 and 1e-300 < highest < 1e300:
        step = 10.0 ** floor(log10(highest)) / 2
        for drawing in drawings:
            drawing["highest"] = ceil(highest / step) * step


def _far_rows(evidence: Mapping[str, Any], side: str, differing: str) -> dict[str, Any] | None:
    sample = evidence.get(side)
    if not sample or evidence[f"{differing}_total"] <= len(sample["differing"]):
        return None
    rows, total = evidence[differing], evidence[f"{differing}_total"]
    return {**sample, "rows": rows, "total": total, "differing": range(len(rows))}
