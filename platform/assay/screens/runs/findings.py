"""An attempt's explanation and probe, as the result page shows them."""

from collections.abc import Mapping
from typing import Any

from assay import limits
from assay.screens.runs.highlighting import highlight_differences
from evals.models import Attempt


def findings_of(attempt: Attempt | None) -> dict[str, Any]:
    if attempt is None:
        return {}
    explanation = attempt.explanation or {}
    probe = attempt.probe.content if attempt.probe else {}
    repaired = explanation.get("repaired_sql")
    return {
        "explanation": explanation,
        "repaired": highlight_differences(repaired, attempt.trace.sql)[0]
        if repaired and attempt.trace
        else "",
        "probe": probe,
        "made_up": {
            table: _sample(rows) for table, rows in probe.get("tables", {}).items()
        }.items(),
    }


def _sample(records: list[Mapping[str, Any]]) -> dict[str, Any]:
    columns = list(dict.fromkeys(name for record in records for name in record))
    rows = [[record.get(name) for name in columns] for record in records[: limits.SAMPLE_ROWS]]
    return {"columns": columns, "rows": rows, "total": len(records)}
