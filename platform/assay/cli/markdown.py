"""A run as a comment on a pull request.

It is made of keys, questions, rules, codes and counts alone: no row, no answer and no SQL, any of
which could hold a warehouse value.
"""

import re
from typing import Any

from assay.cli.reports import access_lines, run_exit_status
from assay.core.formatting import counted, duration, money, with_interval
from assay.core.verdicts import Allowance

Document = dict[str, Any]
ROWS_LISTED = 40  # In each section. GitHub takes a comment of up to 65,536 characters.
CELL_CHARACTERS = 100
_TO_REVIEW = "To review"
_WAIVED = (Allowance.KNOWN_FAILURE, Allowance.QUARANTINED)


def markdown(run: Document) -> str:
    if run["id"] is None:
        return "## Assay: nothing to run\n"
    groups = _groups(run)
    blocking = next(iter(groups))
    counts = {blocking.lower()[:-1]: len(groups[blocking]), "error": len(groups["Errors"])}
    found = [counted(count, noun) for noun, count in counts.items() if count]
    found += [f"{len(groups[_TO_REVIEW]):,} to review"] * bool(groups[_TO_REVIEW])
    found += ["row security failed"] * bool(run["row_security"]["problems"])
    found += ["needs approval"] * bool(run["access_changes"] and not run["approved_by"])
    if not found and run["blockers"] and not run["counts"]["passed"]:
        found.append("no case passed")
    fine = "no regressions" if run["baseline"] else "passed"
    headline = ", ".join(found) or (fine if run_exit_status(run) == 0 else "no verdict")
    parts = [f"## Assay: {headline}"]
    parts += [f"**Blocked:** {_plain(blocker, 500)}" for blocker in run["blockers"]]
    parts += [_plain(line, 500) for line in access_lines(run)[:ROWS_LISTED]]
    parts += [_section(title, results) for title, results in groups.items() if results]
    parts += [f"**Warning:** {_plain(warning, 500)}" for warning in run["warnings"]]
    return "\n\n".join([*parts, "### Summary", _summary(run)]) + "\n"


def _groups(run: Document) -> dict[str, list[Document]]:
    blocking = "Regressions" if run["baseline"] else "Failures"
    by_outcome = {"failed": blocking, "error": "Errors", "needs_review": _TO_REVIEW}
    new, excused = "New cases that fail", "Failing, and not blocking"
    titles = (*by_outcome.values(), new, "Now passing", excused)
    groups: dict[str, list[Document]] = {title: [] for title in titles}
    for result in run["results"]:
        if result["excused"]:
            groups[new if result["allowance"] == Allowance.NEW_CASE else excused].append(result)
        elif result["outcome"] != "passed":
            groups[by_outcome[result["outcome"]]].append(result)
        elif result["allowance"] in (*_WAIVED, Allowance.FAILED_BEFORE):
            groups["Now passing"].append(result)
    groups[blocking].sort(key=lambda result: result["reason"] != "tenant_leak")
    return groups


def _section(title: str, results: list[Document]) -> str:
    lines = [f"### {title} ({len(results):,})", "", "| Case | Question | Why |", "| - | - | - |"]
    for result in results[:ROWS_LISTED]:
        name = _plain(result["key"]) + (f" as {_plain(result['user'])}" if result["user"] else "")
        is_waived = result["allowance"] in _WAIVED
        note = f", waived: {Allowance(result['allowance']).label.lower()}" if is_waived else ""
        lines.append(f"| {name} | {_plain(result['question'])} | `{result['reason']}`{note} |")
    more = len(results) - ROWS_LISTED
    return "\n".join(lines + ["", f"And {more:,} more."] * (more > 0))


def _summary(run: Document) -> str:
    counts, baseline = run["counts"], run["baseline"]
    passed = f"{counts['passed']:,} of {sum(counts.values()):,} passed"
    lines = [f"{passed}: {with_interval(run['pass_rate'])}."]
    lines += [f"Against run {baseline['run']}: {baseline['summary']}"] if baseline else []
    lines += [f"The run was stopped, with {counts['pending']:,} to go."] * (
        run["status"] == "stopped"
    )
    lines += [_plain(line, 500) for line in run["leniency"]]
    facts = {"Commit": run["commit"], "Build": ", ".join(run["builds"])}
    lines += [f"{name}: {_plain(value)}" for name, value in facts.items() if value]
    took = f"took {duration(run['seconds'])}. Cost: {money(run['cost_usd'])}."
    lines.append(f"Run {run['id']} of {_plain(run['workspace'])} {took}")
    return "\n".join(f"- {line}" for line in lines)


def _plain(text: str, size: int = CELL_CHARACTERS) -> str:
    """One line that makes no markup, link or mention."""
    line = " ".join(text.split())
    line = line if len(line) <= size else line[: size - 1] + "…"
    line = re.sub(r"[\\`*_\[\]<>|~&$!]", r"\\\g<0>", line)
    return re.sub(r"[@#]|:(?=//)|(?<=www)\.", "\\g<0>\u200b", line)
