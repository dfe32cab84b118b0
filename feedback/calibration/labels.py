"""A person's own verdict on a result. Nothing in a run or a gate reads it."""

from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from assay.core.errors import InvalidInput
from assay.core.sanitize import storable
from assay.core.verdicts import Outcome
from evals.models import Result
from evals.models.runs import PENDING
from feedback.models import Label
from workspaces.accounts import audit_log
from workspaces.accounts.access import Actor, require
from workspaces.models import Role, Workspace

NOTE_CHARACTERS = 5_000
# The labels that contradict their result, by the evaluator's mistake.
MISTAKES = {
    "false_passes": Q(result__outcome=Outcome.PASSED, should_pass=False),
    "false_failures": Q(result__outcome=Outcome.FAILED, should_pass=True),
}


@transaction.atomic
def label_result(result: Result, *, should_pass: bool, note: str = "", by: Actor) -> Label:
    """Sets the result's one label. The audit log keeps those that it replaces."""
    require(by, Role.VIEWER, result.workspace, to="label a result")
    result = Result.objects.select_for_update(no_key=True).get(pk=result.pk)
    note = storable(note.strip())
    if result.outcome == PENDING:
        raise InvalidInput("This result has no verdict yet.")
    if len(note) > NOTE_CHARACTERS:
        raise InvalidInput(f"A label's note has at most {NOTE_CHARACTERS:,} characters.")
    if not note and contradicts(result, should_pass=should_pass):
        raise InvalidInput("Say why the verdict is wrong.")
    given = {"should_pass": should_pass, "note": note, "given_by": by.username}
    label, _ = Label.objects.update_or_create(
        result=result, defaults={**given, "given_at": timezone.now()}
    )
    summary = f"Labelled result {result.pk}: {str(label).lower()}"
    audit_log.record(
        result.workspace, by.username, "result.labelled", summary, filter(None, [note])
    )
    return label


@transaction.atomic
def remove_label(result: Result, *, by: Actor) -> None:
    require(by, Role.VIEWER, result.workspace, to="remove a label")
    label = label_of(result)
    if label is None:
        return
    if label.given_by != by.username:
        require(by, Role.EDITOR, result.workspace, to="remove another person's label")
    label.delete()
    summary = f"Removed the label of result {result.pk}"
    audit_log.record(result.workspace, by.username, "result.unlabelled", summary)


def contradicts(result: Result, *, should_pass: bool) -> bool:
    """An error is no verdict, so nothing contradicts it."""
    return result.outcome == (Outcome.FAILED if should_pass else Outcome.PASSED)


def label_of(result: Result) -> Label | None:
    return Label.objects.filter(result=result).first()


def list_labels(workspace: Workspace, *, mistake: str = "") -> QuerySet[Label]:
    """Newest first. `mistake` is a key of MISTAKES."""
    # Written so that the database starts from the labels, which are few, and not from the results.
    labels = Label.objects.filter(
        result__in=Label.objects.values("result"), result__workspace=workspace
    )
    if mistake and mistake not in MISTAKES:
        raise InvalidInput(f"A mistake is one of: {', '.join(MISTAKES)}.")
    return labels.filter(MISTAKES.get(mistake, Q())).order_by("-given_at", "-pk")


def label_document(label: Label) -> dict[str, Any]:
    return {
        "result": label.result_id,
        "should_pass": label.should_pass,
        "note": label.note,
        "given_by": label.given_by,
        "given_at": label.given_at.isoformat(),
    }
