"""Runs and audits drafted cases, and proposes those that hold."""

import re
from collections.abc import Sequence

from pydantic import Field

from assay.agents.base import question_identity
from assay.core.errors import AssayError
from assay.core.formatting import counted
from assay.core.verdicts import Outcome
from assay.llm.replies import Reply
from assay.replies.queries import read_plain
from assay.sql.compare import Reference, order_required
from assay.sql.errors import QueryError
from assay.sql.weaknesses import Kind, Report, examine
from feedback.builder.tools.catalog import WITHHELD, describe_rows, query_fault
from feedback.builder.turn import SHOWN_ROWS, OverBudget, Tool, ToolFault, TurnContext
from feedback.models import Proposal
from feedback.proposals.creation import propose
from feedback.proposals.edits import Edit, NewCase
from feedback.proposals.report import Report as TrialReport
from feedback.proposals.trials import try_proposal

AUDIT_SECONDS = 10.0
NOTED_MISTAKES = 3
CASE_FORMAT = """\
Question: the question, in the words of a user who does not know the tables
```sql
the one query that answers it
```"""
_QUESTION = re.compile(r"^[\W\d]{0,10}question[ \d*_]{0,6}:[\s*_]*(.+)$", re.I | re.MULTILINE)
# A person may want such a case all the same.
_TOLERABLE = {Kind.CLOCK, Kind.TIE_AT_LIMIT, Kind.SUSPECT_REFERENCE}
_FOUND_IN_THE_TEXT = {Kind.CLOCK, Kind.SCHEMA_CHANGE}  # The others tell of the rows.


class AddCase(Tool):
    """Propose a test case. Its reference is run and audited, and the person is asked to approve.
    Its kind is sql, or with no query clarify (the agent should ask back) or refuse."""

    called = "add_case"
    doing = "Checking the case"
    records_itself = True

    question: str = Field(min_length=1)
    sql: str = ""
    kind: str = Field(default="sql", pattern="^(sql|clarify|refuse)$")

    def use(self, turn: TurnContext) -> str:
        case = NewCase(**self.model_dump())
        rows = check_case(turn, case)
        return f"{self.offer(turn, case)}\n{rows}"

    @staticmethod
    def offer(turn: TurnContext, case: NewCase) -> str:
        reason = f"{turn.by.username} asked the Builder for it."
        standing = propose_cases(turn, [case], title=f"Add a case: {case.question}", reason=reason)
        return f"I drafted the case “{case.question}”. {standing}"


def written_cases(reply: Reply, *, question: str = "") -> list[NewCase]:
    """The cases in a reply of CASE_FORMAT. `question` stands in where it has only a query."""
    parts = _QUESTION.split(reply.text)
    pairs = list(zip(parts[1::2], parts[2::2], strict=True)) or [(question, reply.text)]
    cases = []
    for asked, rest in pairs:
        said = read_plain(rest)
        # Half a query can still run.
        if said.sql and (said.is_fenced or not reply.truncated) and asked.strip(" *_\r"):
            cases.append(NewCase(question=asked.strip(" *_\r"), sql=said.sql))
    return cases


def check_case(turn: TurnContext, case: NewCase, *, strict: bool = False) -> str:
    """Shows the person its rows and its audit, and gives what the model may know of the rows."""
    turn.begin("Running and auditing a case")
    shown: dict[str, object] = {"input": case.question, "sql": case.sql}

    def refused(why: str, told: str = "") -> ToolFault:
        turn.record("check_case", **shown, error=why)
        return ToolFault(told or why, is_recorded=True)

    asked = question_identity(case.question)
    if any(
        question_identity(each.question) == asked for each in turn.runtime.context.cases.values()
    ):
        raise refused("The suite already has a case with that question.")
    if not case.sql:
        return ""
    reader = turn.runtime.reader(None)
    try:
        rows = turn.runtime.viewer(None).query(case.sql)
    except QueryError as error:
        raise refused(error.message, query_fault(turn, error)) from None
    shown["rows"] = rows.sample(SHOWN_ROWS)
    ordered = order_required(case.question, case.sql, reader.catalog.dialect)
    reference = Reference(sql=case.sql, ordered=ordered)
    audit = examine(reader, reference, seconds=AUDIT_SECONDS, is_cancelled=turn.work.cancel.is_set)
    for weakness in audit.weaknesses:
        if strict or weakness.kind not in _TOLERABLE:
            is_secret = turn.confidential and weakness.kind not in _FOUND_IN_THE_TEXT
            told = f"That query cannot be a reference. {WITHHELD}" if is_secret else ""
            raise refused(weakness.sentence, told)
    turn.record("check_case", **shown, output=_verdict(audit), notes=_notes(audit))
    return describe_rows(turn, rows)


def propose_cases(turn: TurnContext, cases: Sequence[NewCase], *, title: str, reason: str) -> str:
    """Says how the agent does on them today, and what the person should do next."""
    proposal = make_proposal(turn, Edit(cases=tuple(cases)), title=title, reason=reason)
    first = "Check the rows, then accept" if any(case.sql for case in cases) else "Accept"
    approve = f"{first} or reject proposal {proposal.pk}."
    tried = put_on_trial(turn, proposal)
    if isinstance(tried, str) or tried.cut_short:
        return f"{tried if isinstance(tried, str) else tried.cut_short} {approve}"
    firsts = [case.after.outcomes[0] for case in tried.cases if case.after.reasons]
    judged = [outcome for outcome in firsts if outcome.is_decided]
    passed = judged.count(Outcome.PASSED)
    if len(cases) == len(judged) == 1:
        return f"The agent {'passes' if passed else 'fails'} it today. {approve}"
    today = f"The agent passes {passed} of {counted(len(judged), 'case')} today. "
    return f"{today if judged else ''}{approve}"


def make_proposal(turn: TurnContext, edit: Edit, *, title: str, reason: str) -> Proposal:
    turn.begin("Making a proposal")
    # The model read the draft as it was when the turn began.
    absent = dict.fromkeys(turn.workspace.draft_items.values_list("name", flat=True))
    proposal = propose(
        turn.workspace,
        edit,
        title=title,
        reason=reason,
        origin=Proposal.Origin.BUILDER,
        # With the traces that were read, it is marked if it does the bidding of one.
        traces=list(turn.traces_read.values()),
        results=list(turn.results_read.values()),
        based_on={**absent, **turn.runtime.context.items},
        queries=list(turn.row.chat.turns.values_list("actions", flat=True)),
        insist=True,
        by=turn.by,
    )
    turn.keep(proposal)
    return proposal


def put_on_trial(turn: TurnContext, proposal: Proposal) -> TrialReport | str:
    """Its report, or why it has none. The proposal stands either way."""
    if turn.runtime.context.agent.replays_answers:
        return "It was not tried, since the agent's answers are recorded."
    turn.begin("Trying the proposal")
    try:
        turn.spend_step()
        trial = try_proposal(proposal, budget=turn.budget, work=turn.work, by=turn.by)
    except (OverBudget, AssayError) as error:
        turn.record("trial", input=str(proposal), error=str(error))
        # An error can be the warehouse's own.
        return f"It was not tried. {error if isinstance(error, OverBudget) else ''}".strip()
    turn.record("trial", input=str(proposal), output=trial.summary)
    return TrialReport(**trial.report)


def _verdict(audit: Report) -> str:
    tried = audit.noticed + len(audit.unnoticed)
    caught = f"It catches {audit.noticed} of {counted(tried, 'typical mistake')}."
    return caught if tried else "It runs. The audit had no typical mistake to try on it."


def _notes(audit: Report) -> list[str]:
    return [
        *(weakness.sentence for weakness in audit.weaknesses),
        *(
            f"On today's data, an answer that {mutant.description} would pass."
            for mutant in audit.unnoticed[:NOTED_MISTAKES]
        ),
        *([] if audit.is_complete else ["The audit ran out of time before its end."]),
    ]
