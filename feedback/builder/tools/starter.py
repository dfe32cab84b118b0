"""Drafts a first suite, a table at a time, so that the warehouse's main tables are covered."""

from collections import Counter
from collections.abc import Iterable

from assay.agents.base import question_identity
from assay.core.formatting import counted
from assay.llm.client import ModelUnavailable
from assay.llm.structured import MATERIAL_NOTICE, as_material
from assay.sql.catalog import Catalog, Table
from assay.sql.parsing import columns_read
from feedback.builder.prompt import guidance
from feedback.builder.tools.cases import CASE_FORMAT, check_case, propose_cases, written_cases
from feedback.builder.turn import OverBudget, Tool, ToolFault, TurnContext
from feedback.proposals.edits import NewCase
from workspaces.models import Trace

MAIN_TABLES = 8
CASES_A_TABLE = 2
QUERIES_READ = 300  # Of live traffic, and of the suite.
QUESTIONS_SHOWN = 40
TAG = "starter"

_TASK = f"""\
You write test cases for a data agent, which answers questions with SQL. Write {CASES_A_TABLE} \
questions that people would really ask, each of which needs the table in the section main_table: \
a simple one, and one that joins, groups or filters.

- Each has exactly one right answer, and says which columns it wants.
- Its query returns a few rows, does not depend on today's date, and breaks any tie at a LIMIT.
- Filter only on values that you have been shown. Follow the agent's guidance, where it has any.

Write each case in this form, and nothing else:
{CASE_FORMAT}"""


class SuggestSuite(Tool):
    """Draft, run and audit test cases for the warehouse's main tables, and propose them."""

    called = "suggest_starter_suite"
    doing = "Choosing the main tables"

    def use(self, turn: TurnContext) -> str:
        catalog = turn.runtime.reader(None).catalog
        live = turn.workspace.traces.filter(source=Trace.Source.LIVE).exclude(sql="")
        traffic = live.order_by("-pk").values_list("sql", flat=True)[:QUERIES_READ]
        references = [case.sql for case in turn.runtime.context.cases.values() if case.sql]
        tested = _times_read(references[:QUERIES_READ], catalog)
        ranked = ranked_tables(catalog, _times_read(traffic, catalog))
        tables = sorted(ranked, key=lambda table: table.label in tested)[:MAIN_TABLES]
        if not tables:
            raise ToolFault("The warehouse has no table that the agent can see.")
        labels = [table.label for table in tables]
        turn.record("choose_tables", output=", ".join(labels))

        suite, cut_short = _Suite(turn, catalog), ""
        try:
            suite.cover(labels)
        except (OverBudget, ModelUnavailable) as error:
            if not suite.cases:
                raise
            cut_short = str(error)
        if not suite.cases:
            raise ToolFault("None of the model's drafts could be a case, so I propose nothing.")
        covered = [label for label in labels if label in suite.tables_read]
        missed = [label for label in labels if label not in suite.tables_read]
        summary = f"{counted(len(suite.cases), 'case')} on {', '.join(covered)}"
        reason = f"{summary}, each run and audited."
        standing = propose_cases(turn, suite.cases, title="A starter suite", reason=reason)
        sentences = [
            f"I drafted {reason}",
            f"I left out {counted(suite.left_out, 'draft')}." if suite.left_out else "",
            f"I have no case for {', '.join(missed)}." if missed else "",
            cut_short,
            standing,
        ]
        return " ".join(filter(None, sentences))


def ranked_tables(catalog: Catalog, traffic: Counter[str]) -> list[Table]:
    """What people ask about comes first, then what is most joined, then what is widest."""
    joins = Counter(key.table for table in catalog.tables for key in table.foreign_keys)

    def weight(table: Table) -> tuple[int, bool, int, int]:
        keys = {*table.primary_key, *(name for key in table.foreign_keys for name in key.columns)}
        facts = len(table.columns) - len(keys)  # A table that only links two others has none.
        return traffic[table.label], facts > 0, joins[table.label] + len(table.foreign_keys), facts

    return sorted((t for t in catalog.tables if not t.parents), key=weight, reverse=True)


class _Suite:
    def __init__(self, turn: TurnContext, catalog: Catalog) -> None:
        self._turn, self._catalog = turn, catalog
        self.cases: list[NewCase] = []
        self.tables_read: set[str] = set()
        self.left_out = 0

    def cover(self, labels: list[str]) -> None:
        """Every table has its first try before any has a second, in case the budget runs out."""
        faults = {label: self._draft(label, "") for label in labels}
        for label in labels:
            if label not in self.tables_read:
                self._draft(label, faults[label])

    def _draft(self, label: str, earlier_faults: str) -> str:
        turn = self._turn
        questions = [case.question for case in turn.runtime.context.cases.values()]
        questions += [case.question for case in self.cases]
        sections = guidance(turn, label) | {
            "questions_to_avoid": "\n".join(questions[-QUESTIONS_SHOWN:]),
            "earlier_drafts_that_failed": earlier_faults,
            "main_table": label,
        }
        request = f"The person who asked for this says: {turn.row.message}"
        messages = [
            {"role": "system", "content": f"{_TASK}\n\n{request}\n\n{MATERIAL_NOTICE}"},
            {"role": "user", "content": as_material(sections)},
        ]
        drafts = written_cases(turn.ask(messages, doing=f"Drafting cases for {label}"))
        faults = []
        for case in drafts[:CASES_A_TABLE]:
            try:
                self._take(case, label)
            except ToolFault as fault:
                if not fault.is_recorded:
                    turn.record("check_case", input=case.question, sql=case.sql, error=fault.told)
                self.left_out += 1
                faults.append(f"{case.sql}\n{fault.told}")
        return "\n\n".join(faults) if drafts else "The last reply had no case in the given form."

    def _take(self, case: NewCase, label: str) -> None:
        asked = question_identity(case.question)
        if any(asked == question_identity(c.question) or case.sql == c.sql for c in self.cases):
            raise ToolFault("It repeats another drafted case.")
        read = columns_read(case.sql, self._catalog)
        if label not in read:
            raise ToolFault(f"It is no query on {label}.")
        check_case(self._turn, case, strict=True)
        self.cases.append(case.replace(tags=(TAG,)))
        self.tables_read |= read.keys()


def _times_read(queries: Iterable[str], catalog: Catalog) -> Counter[str]:
    return Counter(label for sql in queries for label in columns_read(sql, catalog))
