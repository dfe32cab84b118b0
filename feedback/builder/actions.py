"""What the Builder did in a turn, as the person sees it. None of it goes back to a model."""

from typing import Any

from pydantic import Field

from assay.values import Value


class BuilderAction(Value):
    name: str = Field(description="`model`, `check_case`, `trial`, or the name of a tool.")
    input: str = ""
    output: str = ""
    error: str = ""
    sql: str = ""
    rows: dict[str, Any] | None = Field(default=None, description="`columns`, `rows` and `total`.")
    notes: list[str] = Field(default=[], description="What the audit of a drafted case found.")
    seconds: float = 0.0
