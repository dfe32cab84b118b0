"""The API's shapes for graders and their gradings."""

from datetime import datetime
from typing import Any, Literal
from uuid import UUID

from pydantic import Field

from assay.core.grades import GraderOutputResult
from assay.schemas.base import Identifier, Label, Reply, Request

GradingStatus = Literal["pending", "finished", "error"]


class NewGrader(Request):
    rubric: str
    rubric_name: str
    proposed: bool = Field(default=False, description="On trial, beside the primary grader.")


class CreateGraderResponse(Reply):
    grader_agent_id: UUID
    agent_id: UUID
    version: int
    message: str


class Grader(Reply):
    grader_agent_id: UUID
    agent_id: UUID
    state: Literal["primary", "proposed", "retired"]
    rubric_name: str
    rubric: str
    version: int


class AgentRubricResponse(Reply):
    agent_id: UUID
    has_grader: bool
    grader_agent_id: UUID | None = None
    rubric_name: str | None = None
    rubric: str | None = None
    version: int | None = None
    example_output: dict[str, Any] = Field(description="A reply in the format that is asked for.")


class NewGrading(Request):
    task_id: int
    node_id: Label | None = Field(default=None, description="Grade this step alone.")
    tenant_id: Identifier | None = Field(default=None, description="Refuse another tenant's trace.")
    grader_agent_id: UUID | None = Field(default=None, description="By default, the primary.")


class ExecuteAgentResponse(Reply):
    task_id: int = Field(description="The grading's own.")
    status: GradingStatus


class GraderRun(Reply):
    task_id: int = Field(description="The grading's own.")
    graded_task_id: int
    node_id: str | None
    tenant_id: str | None
    grader_agent_id: UUID | None = Field(description="Null for an exit validator.")
    rubric_name: str
    version: int | None
    trigger: Literal["on_demand", "sampled", "validation"]
    status: GradingStatus
    grader_result: GraderOutputResult | None = Field(description="Null unless it finished.")
    error: str | None
    cost_usd: float | None
    created_at: datetime
