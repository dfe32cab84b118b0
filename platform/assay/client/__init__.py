"""The Python client. docs/reference/client.md describes it. It needs no Django set-up."""

from assay.client.clients import AssayClient, AsyncAssayClient
from assay.client.errors import ApiError, ServerUnreachable
from assay.core.cases import Case, CaseKind, Turn
from assay.core.charts import Chart
from assay.core.errors import AssayError
from assay.core.grades import GraderOutputResult
from assay.schemas.base import Change, Job, Rows
from assay.schemas.deployments import Deployment, SavedVersion, Status, Version
from assay.schemas.feedback import (
    ExecutionFeedback,
    ExecutionFeedbackData,
    SourceFeedback,
    StepFeedback,
)
from assay.schemas.graders import (
    AgentRubricResponse,
    CreateGraderResponse,
    ExecuteAgentResponse,
    Grader,
    GraderRun,
)
from assay.schemas.insights import Cause, Counterexample, Explanation, Insights, Probe
from assay.schemas.proposals import (
    Proposal,
    ProposalSummary,
    ProposalTrial,
    ReferenceFinding,
    TriedCase,
)
from assay.schemas.reviews import ProblemSummary, Review, ReviewReport, ReviewSettings
from assay.schemas.runs import (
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
from assay.schemas.settlements import Choices, OpenGroup, Settlement
from assay.schemas.traces import (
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
from assay.schemas.workspaces import (
    Imported,
    Pushed,
    Schedule,
    StoredCase,
    TestExampleItem,
    Workspace,
)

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
    "Choices",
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
    "OpenGroup",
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
    "Settlement",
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
