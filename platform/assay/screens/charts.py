"""Turns a chart and the rows that it draws into what the page's script needs."""

from collections.abc import Mapping
from typing import Any

from assay.charts import Chart


def chart_data(chart: Chart, sample: Mapping[str, Any]) -> dict[str, Any]:
    """Has "problem" in place of the series where the rows cannot be drawn so."""
    positions = {name.casefold(): index for index, name in enumerate(sample["columns"])}
    for name in chart.columns.values():
        if name.casefold() not in positions:
            return {"problem": f"The chart draws '{name}', which the query does not return."}
    at = {role: positions[name.casefold()] for role, name in chart.columns.items()}
    series: dict[str, list[dict[str, Any]]] = {}
    for row in sample["rows"]:
        name = _label(row[at["series"]]) if "series" in at else chart.y
        x = _number(row[at["x"]]) if chart.type == "scatter" else _label(row[at["x"]])
        series.setdefault(name, []).append({"x": x, "y": _number(row[at["y"]])})
    if series and all(point["y"] is None for points in series.values() for point in points):
        return {"problem": f"'{chart.y}' holds no numbers to draw."}
    return {
        "type": chart.type,
        "x": chart.x,
        "y": chart.y,
        "series": [{"name": name, "points": points} for name, points in series.items()],
    }


def _label(cell: Any) -> str:
    return "NULL" if cell is None else str(cell)


def _number(cell: Any) -> float | None:
    try:
        number = float(cell)
    except (TypeError, ValueError):
        return None
    return number if abs(number) < float("inf") else None
