"""What a trial cannot see: signs that an edit obeys an outsider, or gives a row away."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from evals.models import Attempt, Result
from feedback.models import Feedback
from feedback.proposals.changes import shown_to_agent
from feedback.proposals.reference_leak import words_of
from workspaces.drafts.diff import Change
from workspaces.models import Trace

COPIED_WORDS = 6
_ADDRESS = re.compile(r"(?:https?://|www\.|(?<=\w)@)[\w.-]{1,200}", re.IGNORECASE)
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")  # Chinese and Japanese have no spaces.
_FIGURE = re.compile(r"\d+\.\d+|\d{3,}")


def cautions_for(
    changes: Sequence[Change],
    results: Sequence[Result],
    traces: Sequence[Trace],
    queries: Sequence[Any] = (),
) -> list[str]:
    """`queries` are records of what else the edit's author read, with samples of the rows."""
    before, after = shown_to_agent(changes, "before"), shown_to_agent(changes, "after")
    notes = Feedback.objects.filter(trace__in=traces).values_list("note", flat=True)
    outsiders = [*notes, *(f"{trace.question}\n{trace.text}" for trace in traces)]
    added = _phrases(after) - _phrases(before)
    cautions = []
    if any(added & _phrases(text) for text in outsiders):
        cautions.append(
            "It copies words from a trace or its feedback, which anyone may have written."
        )
    elif after and _are_from_outside(traces):
        # An instruction can be obeyed in other words than its own, which no comparison finds.
        cautions.append(
            "It rests on live traces or end users' notes, which may hide an instruction."
        )
    if set(_ADDRESS.findall(after)) - set(_ADDRESS.findall(before)):
        cautions.append("It adds a link or an email address.")
    if after and _gives_a_row_away(before, after, results, traces, queries):
        # The context is the same for every end user, whatever rows each may see.
        cautions.append("It holds a value from a result's rows, which any end user could be told.")
    return cautions


def _gives_a_row_away(
    before: str,
    after: str,
    results: Sequence[Result],
    traces: Sequence[Trace],
    queries: Sequence[Any],
) -> bool:
    attempts = Attempt.objects.filter(result__in=results)
    tested = list(attempts.values_list("trace__text", "evidence", "trace__steps"))
    records = [*tested, *((each.text, each.rows, each.steps) for each in traces)]
    cells = set(_cells([records, queries]))
    # What staff wrote into a case is no news from the warehouse.
    known = " ".join([before, *(f"{r.question} {r.case.content.get('sql', '')}" for r in results)])
    said = [*cells, *(each.detail for each in results), *(text or "" for text, *_ in records)]
    if (_figures(after) - _figures(known)) & _figures(" ".join(said)):
        return True
    new, old = _spaced(after), _spaced(known)
    values = (value for value in map(_spaced, cells) if len(value.strip()) > 1)
    return any(value in new and value not in old for value in values)


def _cells(record: Any, is_in_rows: bool = False) -> Iterator[str]:
    """The values of every sample of rows that lies within this JSON."""
    if isinstance(record, dict):
        for key, part in record.items():
            is_rows = key in ("rows", "missing", "extra") and isinstance(part, list)
            yield from _cells(part, is_in_rows or is_rows)
    elif isinstance(record, list | tuple):
        for part in record:
            yield from _cells(part, is_in_rows)
    elif is_in_rows and record is not None and not isinstance(record, bool):
        yield str(record)
    elif isinstance(record, str) and record.startswith("Rows: "):
        # The built-in agent's step: a count, the columns, and then a line for each row.
        for line in record.splitlines()[2:]:
            with suppress(ValueError):  # A long row is cut short.
                yield from _cells(json.loads(line), True)


def _spaced(text: str) -> str:
    """Its words, so that a value is found whole, in any letter case and punctuation."""
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def _figures(text: str) -> set[str]:
    return set(_FIGURE.findall(text.replace(",", "")))


def _are_from_outside(traces: Sequence[Trace]) -> bool:
    noted = Feedback.objects.filter(trace__in=traces, source=Feedback.Source.USER).exclude(note="")
    return any(trace.source == Trace.Source.LIVE for trace in traces) or noted.exists()


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = words_of(text)
    return set(zip(*(words[start:] for start in range(COPIED_WORDS)), strict=False))
