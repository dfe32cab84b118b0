"""The Python client. docs/client.md describes it. It needs no Django set-up."""

from assay.agents.base import Turn
from assay.cases import Case, CaseKind
from assay.charts import Chart
from assay.client.clients import AssayClient, AsyncAssayClient
from assay.client.errors import ApiError, ServerUnreachable
from assay.client.models.base import Change, Job, Rows
from assay.client.models.examples import TestExampleItem
from assay.client.models.feedback import (
    ExecutionFeedback,
    ExecutionFeedbackData,
    SourceFeedback,
    StepFeedback,
)
from assay.client.models.graders import (
    AgentRubricResponse,
    CreateGraderResponse,
    ExecuteAgentResponse,
    Grader,
    GraderRun,
)
from assay.client.models.insights import Cause, Counterexample, Explanation, Insights, Probe
from assay.client.models.proposals import (
    Proposal,
    ProposalSummary,
    ProposalTrial,
    ReferenceFinding,
    TriedCase,
)
from assay.client.models.reviews import ProblemSummary, Review, ReviewReport, ReviewSettings
from assay.client.models.runs import (
    Attempt,
    CommitCheck,
    Contest,
    Counts,
    Result,
    ResultInFull,
    RowSecurityCheck,
    Run,
    RunOptions,
    RunProgress,
    RunSummary,
    SideBySide,
)
from assay.client.models.schedules import Schedule
from assay.client.models.shipping import Deployment, SavedVersion, Status, Version
from assay.client.models.traces import (
    Answer,
    Check,
    NewTrace,
    Progress,
    Ruling,
    Step,
    Trace,
    TraceStep,
    TraceSummary,
)
from assay.client.models.workspaces import Imported, Pushed, StoredCase, Workspace
from assay.errors import AssayError
from assay.grades import GraderOutputResult

__all__ = [
    "AgentRubricResponse",
    "Answer",
    "ApiError",
    "AssayClient",
    "AssayError",
    "AsyncAssayClient",
    "Attempt",
    "Case",
    "CaseKind",
    "Cause",
    "Change",
    "Chart",
    "Check",
    "CommitCheck",
    "Contest",
    "Counterexample",
    "Counts",
    "CreateGraderResponse",
    "Deployment",
    "ExecuteAgentResponse",
    "ExecutionFeedback",
    "ExecutionFeedbackData",
    "Explanation",
    "Grader",
    "GraderOutputResult",
    "GraderRun",
    "Imported",
    "Insights",
    "Job",
    "NewTrace",
    "Probe",
    "ProblemSummary",
    "Progress",
    "Proposal",
    "ProposalSummary",
    "ProposalTrial",
    "Pushed",
    "ReferenceFinding",
    "Result",
    "ResultInFull",
    "Review",
    "ReviewReport",
    "ReviewSettings",
    "RowSecurityCheck",
    "Rows",
    "Ruling",
    "Run",
    "RunOptions",
    "RunProgress",
    "RunSummary",
    "SavedVersion",
    "Schedule",
    "ServerUnreachable",
    "SideBySide",
    "SourceFeedback",
    "Status",
    "Step",
    "StepFeedback",
    "StoredCase",
    "TestExampleItem",
    "Trace",
    "TraceStep",
    "TraceSummary",
    "TriedCase",
    "Turn",
    "Version",
    "Workspace",
]
