"""Shows what probes and explanations found."""

from typing import Any

from assay.cli.output import say, text
from assay.core.formatting import counted, some_of
from assay.schemas.insights import Insights
from evals.runs.follow_ups import work_left

ROWS_SHOWN = 5  # Of each table.
CAUSES_SHOWN = 10


def name_of(result: dict[str, Any]) -> str:
    return f"{result['key']} as {result['user']}" if result["user"] else str(result["key"])


def counterexample_lines(counterexample: dict[str, Any]) -> list[str]:
    lines = []
    for table, rows in counterexample["tables"].items():
        for row in rows[:ROWS_SHOWN]:
            lines.append(f"{table}: " + ", ".join(f"{n} = {_cell(v)}" for n, v in row.items()))
        if len(rows) > ROWS_SHOWN:
            lines.append(f"{table}: and {counted(len(rows) - ROWS_SHOWN, 'more row')}")
    if weakness := counterexample.get("weakness"):
        lines.append(f"This find is weak, because it needs {weakness}.")
    if suggestions := counterexample["suggestions"]:
        listed = ", ".join(f"`{each}`" for each in suggestions)
        lines.append(f"These rows break what today's data obeys: {listed}.")
    return lines


def show_causes(run: dict[str, Any]) -> None:
    shared = [cause for cause in run["causes"] if len(cause["results"]) > 1]
    if not shared:
        return
    say(text("Shared causes", "bold"))
    for cause in shared[:CAUSES_SHOWN]:
        names = some_of([name_of(result) for result in cause["results"]])
        say(f"  {counted(len(cause['results']), 'failure')}: {cause['title']} ({names})")
    if len(shared) > CAUSES_SHOWN:
        say(f"  and {len(shared) - CAUSES_SHOWN:,} more")
    say()


def show_insights(run: dict[str, Any]) -> None:
    insights = run["insights"]
    probes = [result["probe"] for result in run["results"] if result["probe"]]
    if probes:
        unable = sum(probe["outcome"] == "could_not_run" for probe in probes)
        found = text(f"{insights['finds']:,} right by luck", "yellow" if insights["finds"] else "")
        ending = f" ({held:,} held for review)" if (held := insights.get("held")) else ""
        ending += f", {unable:,} that the probe could not run on." if unable else "."
        say(f"Probed {counted(len(probes), 'matching answer')}: ", found, ending)
    for ignored in dict.fromkeys(each for probe in probes for each in probe["ignored"]):
        say(text("Constraint ignored: ", "yellow"), f"the data does not bear out `{ignored}`.")
    if (left := work_left(Insights(**insights))) and run["status"] == "finished":
        command = f"`assay run {run['workspace']} --resume {run['id']} --probe`"
        remedy = "A worker is at it" if insights["activity"] else f"{command} does that"
        say(f"{left}. {remedy}.")


def _cell(value: Any) -> str:
    return "NULL" if value is None else f"'{value}'" if isinstance(value, str) else str(value)
