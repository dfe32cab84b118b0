"""Adds, changes and deletes cases of the draft, one person's edit at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count

from assay.agents.base import question_identity
from assay.cases import Case
from assay.errors import InvalidInput, NotFound
from workspaces.cases.keys import key_from_question
from workspaces.cases.references import BadReference, run_references, with_order_decided
from workspaces.context.context import Kind, case_items, digest_of
from workspaces.context.draft import read_draft, read_draft_items
from workspaces.context.editing import edit_items
from workspaces.context.lookup import read_item
from workspaces.models import Role, Version, Workspace
from workspaces.people.access import Actor, require
from workspaces.queries import draft_rig

NO_ROWS = (
    "Its query returns no rows or only NULL, so the case will end in an error. "
    "If that is the right answer, say so in the case."
)


@dataclass(frozen=True)
class Saved:
    case: Case
    warning: str = ""


def find_case(workspace: Workspace, key: str, version: Version | None = None) -> tuple[Case, str]:
    """The case, and the digest that a change of it must give as `seen`."""
    name = Kind.CASE.named(key)
    content = read_item(workspace, name, version).items.get(name)
    if content is None:
        raise NotFound(f"{version or 'The draft'} has no case with the key '{key}'.")
    return Case(**content), digest_of(name, content)


def add_case(workspace: Workspace, case: Case, *, by: Actor) -> Saved:
    """A case with no key is given one."""
    require(by, Role.EDITOR, workspace, to="add a case")
    known = read_draft(workspace, leaving_out=[Kind.ANSWER]).cases
    if case.key in known:
        raise InvalidInput(f"There is already a case with the key '{case.key}'.", code="key_taken")
    return _save(workspace, case.but(key=case.key or _new_key(case, known)), None, "", by)


def change_case(workspace: Workspace, case: Case, *, seen: str, by: Actor) -> Saved:
    """Replaces the case that has this one's key. Raises Overtaken if that is not the one seen."""
    require(by, Role.EDITOR, workspace, to="change a case")
    if not case.key:
        raise InvalidInput("A change must give the key of its case.")
    before = read_draft_items(workspace, [Kind.CASE.named(case.key)]).cases.get(case.key)
    return _save(workspace, case, before, seen, by)


def delete_cases(workspace: Workspace, seen: Mapping[str, str], *, by: Actor) -> int:
    """`seen` gives each case's digest by its key. Their results stay, as do saved versions."""
    digests = {Kind.CASE.named(key): digest for key, digest in seen.items()}
    return len(edit_items(workspace, dict.fromkeys(digests), seen=digests, by=by))


def _new_key(case: Case, known: Mapping[str, Case]) -> str:
    def asks(each: Case) -> object:
        return question_identity(each.question), each.instructions, each.history

    if twin := next((each for each in known.values() if asks(each) == asks(case)), None):
        raise InvalidInput(
            f"The case '{twin.key}' already asks this. Edit it, or give this one a key of its own.",
            code="duplicate_question",
        )
    stem = key_from_question(case.question)
    keys = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(key for key in keys if key not in known)


def _save(workspace: Workspace, case: Case, before: Case | None, seen: str, by: Actor) -> Saved:
    warning = ""
    with draft_rig(workspace) as rig:
        # Tags and wording can be edited while the warehouse is down.
        if case.sql and (before is None or _what_runs(before) != _what_runs(case)):
            try:
                is_blank = run_references(case, rig).is_blank
            except BadReference as error:
                raise BadReference(f"Nothing was saved, because {error.message}") from None
            warning = NO_ROWS if is_blank and not case.expects_empty else ""
        case = with_order_decided(case, rig.connections.warehouse.dialect)
    edit_items(workspace, case_items([case]), seen={Kind.CASE.named(case.key): seen}, by=by)
    return Saved(case, warning)


def _what_runs(case: Case) -> object:
    return case.references, case.chart, case.expects_empty
