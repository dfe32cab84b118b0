"""Text examples. A good one is a case; a poor one shows the evaluator what falls short."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction

from assay.agents.base import question_identity
from assay.core.cases import About, Case, CaseKind, Shortfall
from assay.core.errors import InvalidInput
from assay.schemas.workspaces import TestExampleItem
from workspaces.accounts.access import Actor, require
from workspaces.cases.keys import key_from_question
from workspaces.drafts.context import Context, Kind, case_items, digest_of, shortfall_items
from workspaces.drafts.services import edit_draft, read_draft
from workspaces.models import Role, Workspace

REFERENCE_QUALITIES = (None, "high", "very-high")


@transaction.atomic
def add_examples(workspace: Workspace, examples: Sequence[TestExampleItem], *, by: Actor) -> None:
    """An example is known by its input and output, so adding it again only changes its notes."""
    require(by, Role.EDITOR, workspace.locked(), to="add examples")
    draft = read_draft(workspace, leaving_out=[Kind.ANSWER])
    keys = {_pair(case): case.key for case in _text_cases(draft)}
    taken = set(draft.cases)
    items: dict[str, Any] = {}
    for number, example in enumerate(examples, 1):
        question, text = example.input_content.strip(), example.output_content.strip()
        if not (question and text):
            raise InvalidInput(f"Example {number} has a blank input or output.")
        about = About(**example.model_dump(exclude={"input_content", "output_content"}))
        shortfall = Shortfall(question=question, text=text, about=about)
        key = keys.get(_pair(shortfall))
        if about.graded_quality in REFERENCE_QUALITIES:
            key = keys[_pair(shortfall)] = key or _free_key(question, text, taken)
            taken.add(key)
            case = draft.cases.get(key) or Case(
                key=key, kind=CaseKind.TEXT, question=question, text=text
            )
            items |= dict.fromkeys(shortfall_items([shortfall]))
            items |= case_items([case.replace(about=about if about.as_json() else None)])
        else:
            items |= shortfall_items([shortfall]) | ({Kind.CASE.named(key): None} if key else {})
    edit_draft(workspace, items, seen=draft.digests, by=by)


def examples_of(context: Context) -> dict[str, TestExampleItem]:
    """By the name of the item that holds each."""
    held: dict[str, Case | Shortfall] = {Kind.CASE.named(c.key): c for c in _text_cases(context)}
    for name, content in context.of_kind(Kind.SHORTFALL).items():
        held[Kind.SHORTFALL.named(name)] = Shortfall(**content)
    return {
        name: TestExampleItem(
            input_content=each.question, output_content=each.text, **dict(each.about or About())
        )
        for name, each in held.items()
    }


def _text_cases(context: Context) -> list[Case]:
    return [case for case in context.cases.values() if case.kind is CaseKind.TEXT]


def _pair(example: Case | Shortfall) -> tuple[str, str]:
    return question_identity(example.question), example.text


def _free_key(question: str, text: str, taken: set[str]) -> str:
    key = key_from_question(question)
    return f"{key}-{digest_of(question, text)[:8]}" if key in taken else key
