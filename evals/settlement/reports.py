"""Presents a result's choices and its settlement to the API, the screens and the commands."""

from assay.schemas import settlements as wire
from evals.runs.reports import present_result, present_summary
from evals.settlement.choices import Choices, lines_between
from evals.settlement.services import Settlement, state_of


def present_choices(choices: Choices) -> wire.Choices:
    return wire.Choices(
        seen=state_of(choices.result),
        accept=_choice(choices, accept=True),
        reject=_choice(choices, accept=False),
    )


def _choice(choices: Choices, *, accept: bool) -> wire.Choice:
    choice = choices.choice(accept=accept)
    lines = lines_between(choices.case, choice.applied_to(choices.case))
    return wire.Choice(possible=choice.is_possible, meaning=choice.meaning, lines=lines)


def present_settlement(settled: Settlement) -> wire.Settlement:
    verdict = settled.verdict
    return wire.Settlement(
        decision="accept" if settled.accepted else "reject",
        key=settled.result.case_key,
        lines=settled.lines,
        in_draft=settled.in_draft,
        outcome=verdict.outcome.value if verdict else None,
        reason=verdict.reason.value if verdict else None,
        notes=settled.notes,
        result=present_result(settled.result),
        run=present_summary(settled.result.run),
    )
