"""Shows documents that several commands print, and reads their exit status."""

from collections.abc import Sequence
from typing import Any

from assay.cli.findings import counterexample_lines, name_of, show_causes, show_insights, some_of
from assay.cli.output import STYLES, say, state, text
from assay.wording import counted, duration, money
from evals.evaluator.verdict import Mark

LISTED = 30


def run_exit_status(run: dict[str, Any]) -> int:
    counts = run["counts"]
    if counts["failed"] or run["row_security"]["problems"]:
        return 1
    return 3 if counts["error"] or counts["pending"] or run["status"] != "finished" else 0


def show_run(run: dict[str, Any]) -> None:
    if run["id"] is None:
        say("No case failed when it last ran, so there is nothing to run.")
        return
    _show_results(run)
    show_causes(run)
    for problem in run["row_security"]["problems"]:
        say(text("Row security failed: ", "red"), problem)
    for warning in run["row_security"]["warnings"]:
        say(text("Row security warning: ", "yellow"), warning)
    _show_totals(run)
    show_insights(run)


def show_changes(changes: Sequence[dict[str, Any]]) -> None:
    for change in changes[:LISTED]:
        say("  ", state(change["change"]), " ", change["name"])
    if len(changes) > LISTED:
        say(f"  and {len(changes) - LISTED:,} more")


def _show_results(run: dict[str, Any]) -> None:
    errors: dict[str, list[dict[str, Any]]] = {}
    for result in run["results"]:
        if result["outcome"] == "error":
            errors.setdefault(result["detail"], []).append(result)
        elif result["outcome"] == "failed" or set(result["marks"]) - {Mark.SQL_ONLY}:
            _show_result(result)
    # An outage gives every case the same error, and once is enough.
    for first, *others in errors.values():
        _show_result(first, likewise=[name_of(result) for result in others])


def _show_result(result: dict[str, Any], likewise: list[str] | None = None) -> None:
    outcome = result["outcome"]
    say(text(f"{outcome.upper():7}", f"bold {STYLES[outcome]}"), text(name_of(result), "bold"))
    lines = [result["question"], f"{result['reason']}: {result['detail']}"]
    if result["attempts"] > 1:
        lines.append(f"{result['attempts_passed']} of {result['attempts']} attempts passed.")
    lines += [f"{Mark(mark).label}." for mark in result["marks"] if mark != Mark.SQL_ONLY]
    if result["explanation"] and result["explanation"]["changes"]:
        lines.append(result["explanation"]["sentence"])
    if result["probe"] and result["probe"]["outcome"] != "none_found" and outcome == "passed":
        lines.append(result["probe"]["summary"])
    if result["counterexample"]:
        lines += counterexample_lines(result["counterexample"])
    if likewise:
        lines.append(f"Likewise {some_of(likewise)}.")
    for line in lines:
        say(" " * 7, " ".join(line.split()))
    say()


def _show_totals(run: dict[str, Any]) -> None:
    counts, reliability = run["counts"], run["reliability"]
    others = f"{counts['failed']:,} failed, {counted(counts['error'], 'error')}"
    others += f", {counts['pending']:,} not run" if counts["pending"] else ""
    style = STYLES[{0: "passed", 1: "failed", 3: "error"}[run_exit_status(run)]]
    passed = f"{counts['passed']:,} of {sum(counts.values()):,} passed"
    say(text(passed, f"bold {style}"), f": {others}.")
    if (k := reliability["attempts"]) > 1:
        say(
            f"pass@{k} {reliability['pass_at_k']:.0%}, pass^{k} {reliability['pass_all_k']:.0%}, "
            f"{counted(len(reliability['unstable']), 'unstable case')}."
        )
    graders = sorted({result["graded_by"] for result in run["results"]} - {None})
    graded = f" Graded by {' and '.join(graders)}" if graders else ""
    if any(Mark.SQL_ONLY in result["marks"] for result in run["results"]):
        graded += ". Graded on SQL only"
    took = f"Run {run['id']} took {duration(run['seconds'])}"
    say(f"{took}. Cost: {money(run['cost_usd'])}.{graded and graded + '.'}")
    if run["status"] == "stopped":
        say(text(f"The run was stopped. {run['stop_reason']}", "yellow"))
        if run["resumable"]:
            say(f"`assay run {run['workspace']} --resume {run['id']}` continues it.")
