"""A chart, described by the result columns that it draws."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from assay.core.values import Value

ChartType = Literal["bar", "line", "area", "pie", "scatter"]


def _lower(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


class Chart(Value):
    type: Annotated[ChartType, BeforeValidator(_lower)]
    x: str = Field(min_length=1)
    y: str = Field(min_length=1)
    series: str | None = None

    @property
    def columns(self) -> dict[str, str]:
        """The column that each role (x, y, series) draws."""
        roles = {"x": self.x, "y": self.y, "series": self.series}
        return {role: column for role, column in roles.items() if column}
