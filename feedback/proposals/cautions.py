"""What a trial cannot see: signs that an edit does the bidding of whoever wrote the feedback."""

import re
from collections.abc import Sequence

from feedback.models import Feedback
from feedback.proposals.changes import shown_to_agent
from feedback.proposals.pasting import words_of
from workspaces.context.diff import Change
from workspaces.models import Trace

COPIED_WORDS = 6
_ADDRESS = re.compile(r"(?:https?://|www\.|(?<=\w)@)[\w.-]{1,200}", re.IGNORECASE)


def cautions_for(changes: Sequence[Change], traces: Sequence[Trace]) -> list[str]:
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
    return cautions


def _are_from_outside(traces: Sequence[Trace]) -> bool:
    noted = Feedback.objects.filter(trace__in=traces, source=Feedback.Source.USER).exclude(note="")
    return any(trace.source == Trace.Source.LIVE for trace in traces) or noted.exists()


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = words_of(text)
    return set(zip(*(words[start:] for start in range(COPIED_WORDS)), strict=False))
