"""The quality of live answers, over time and by version."""

from typing import Any

from assay.screens.base import WorkspaceScreen
from feedback.quality import Quality, quality_by_day, quality_by_version

PERIODS = (7, 30, 90)
SERIES = {"Passed by the grader": "pass_share", "Approved by people": "approval_share"}


class QualityScreen(WorkspaceScreen):
    title = "Feedback"
    nav = "quality"
    template = "screens/feedback/quality.html"

    def page(self) -> dict[str, Any]:
        days = next((each for each in PERIODS if str(each) == self.request.GET.get("days")), 30)
        by_day = quality_by_day(self.workspace, days=days)
        return {
            "periods": PERIODS,
            "days": days,
            "chart": _chart(by_day),
            "by_day": by_day[::-1],
            "by_version": quality_by_version(self.workspace, days=days)[::-1],
            "has_samples": self.workspace.traces.filter(source="live", is_sample=True).exists(),
        }


def _chart(days: list[Quality]) -> dict[str, Any] | None:
    series = [
        {"name": name, "points": [_point(day, getattr(day, share)) for day in days]}
        for name, share in SERIES.items()
        if any(getattr(day, share) is not None for day in days)
    ]
    return {"type": "line", "x": "", "y": "%", "highest": 100, "series": series} if series else None


def _point(day: Quality, share: float | None) -> dict[str, Any]:
    return {"x": day.group.isoformat(), "y": None if share is None else round(100 * share, 1)}
