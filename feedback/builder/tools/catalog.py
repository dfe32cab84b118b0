"""Tools that read the catalog and the draft, and run queries."""

import json

from pydantic import Field

from assay.agents.builtin.lexical import LexicalIndex
from assay.agents.builtin.tables import fitting
from assay.agents.steps import shortened
from assay.core.cases import Case
from assay.sql.errors import QueryError, QueryRefused
from assay.sql.rows import Rows
from feedback.builder.turn import SHOWN_ROWS, Tool, ToolFault, TurnContext, as_lines
from workspaces.settings.end_users import find_end_user

LISTED_CASES = 30
ROWS_CHARACTERS = 4000
ITEM_CHARACTERS = 20_000
WITHHELD = "The person can see why, and you may not: this organization is confidential."


class LookUpTables(Tool):
    """Find tables and columns in the catalog, with their descriptions."""

    called = "look_up_tables"
    doing = "Reading the catalog"

    search: str

    def use(self, turn: TurnContext) -> str:
        return turn.schema.look_up(self.search, turn.work.cancel)


class ReadContext(Tool):
    """Read the draft's prompt, row-security rules and names of skills; or one whole skill."""

    called = "read_context"
    doing = "Reading the draft"

    skill: str = ""

    def use(self, turn: TurnContext) -> str:
        draft = turn.runtime.context
        if not self.skill:
            outline = {
                "agent": draft.agent.kind,
                "evaluator": draft.evaluator.kind,
                "cases": len(draft.cases),
                "skills": list(draft.skills),
                "row_security": draft.filters,
                "prompt": draft.prompt,
            }
            return as_lines(outline, size=ITEM_CHARACTERS)
        if self.skill not in draft.skills:
            raise ToolFault(f"There is no such skill. There are: {', '.join(draft.skills)}.")
        return shortened(draft.skills[self.skill], ITEM_CHARACTERS)


class FindCases(Tool):
    """List the draft's test cases, or those that best match some words."""

    called = "find_cases"
    doing = "Reading the test cases"

    search: str = ""

    def use(self, turn: TurnContext) -> str:
        cases = list(turn.runtime.context.cases.values())
        if self.search:
            index = LexicalIndex(f"{case.key} {case.question} {case.sql}" for case in cases)
            cases = [cases[position] for position in index.ranked(self.search)]
        listed = (describe_case(turn, case) for case in cases[:LISTED_CASES])
        return as_lines({"cases_found": len(cases)}, *listed)


class RunSql(Tool):
    """Run one read-only query, unfiltered or as an end user. The person sees its rows."""

    called = "run_sql"
    doing = "Running a query"
    records_itself = True

    sql: str = Field(min_length=1)
    as_user: str = ""

    def use(self, turn: TurnContext) -> str:
        user = find_end_user(turn.workspace, self.as_user) if self.as_user else None
        asked = f"As {self.as_user}" if user else ""
        try:
            rows = turn.runtime.viewer(user).query(self.sql)
        except QueryError as error:
            turn.record(self.called, input=asked, sql=self.sql, error=error.message)
            raise ToolFault(query_fault(turn, error), is_recorded=True) from None
        turn.record(self.called, input=asked, sql=self.sql, rows=rows.sample(SHOWN_ROWS))
        return describe_rows(turn, rows)


def describe_case(turn: TurnContext, case: Case) -> dict[str, object]:
    return {
        "key": case.key,
        "kind": case.kind.value,
        "question": case.question,
        "reference_sql": case.sql,
        "golden": case.golden or None,
    } | turn.unless_confidential(reference_text=case.text)


def describe_rows(turn: TurnContext, rows: Rows) -> str:
    # Not even their number, nor the columns, which a pivot names after values.
    if turn.confidential:
        return "The query ran. The person can see its rows, and you may not."
    sample = rows.sample(SHOWN_ROWS)
    table = (json.dumps(row, ensure_ascii=False) for row in [sample["columns"], *sample["rows"]])
    lines = fitting((shortened(line, ROWS_CHARACTERS // 3) for line in table), ROWS_CHARACTERS)
    return "\n".join([f"Rows: {sample['total']}, of which {len(lines) - 1} are shown", *lines])


def query_fault(turn: TurnContext, error: QueryError) -> str:
    if turn.confidential and not isinstance(error, QueryRefused):
        return f"The query did not run. {WITHHELD} Check it against the catalog."
    return f"The query did not run: {shortened(error.message, ROWS_CHARACTERS)}"
