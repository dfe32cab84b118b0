"""A loaded workspace file as JSON, so that it can travel to a server.

It has the keys of a workspace file, with variables filled in and cases and answers written out.
Reading it back opens no file and reads no variable.
"""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from assay.agents.base import RecordedAnswer
from assay.errors import InvalidInput
from assay.files.parsed import LinedMapping
from assay.values import Value, validated
from workspaces.cases.files import CaseFile, Problem, cases_from_yaml
from workspaces.file.loading import VARIABLE, LoadedFile
from workspaces.file.schema import WorkspaceFile
from workspaces.settings.connections import WarehouseLink

SOURCE_KEY = "source"
_Variable = Annotated[str, Field(pattern=f"^(?:{VARIABLE.pattern})?$")]


class _Source(Value):
    """How the file was written, for messages and for a later pull."""

    cases: str = ""
    lines: list[int] = []  # Of each case, in their order.
    problems: list[tuple[int, str]] = []  # The rows that could not be read.
    ignored_columns: list[str] = []
    warehouse: _Variable = ""
    environments: dict[str, _Variable] = {}


def as_json(file: LoadedFile) -> dict[str, Any]:
    """It holds the file's secrets."""
    document = file.keys.model_dump(mode="json", exclude_unset=True, exclude={"cases"})
    if "warehouse" in document:
        document["warehouse"] = file.warehouse.url
    for name, entry in document.get("environments", {}).items():
        if "warehouse" in entry:
            entry["warehouse"] = file.environment_warehouses[name].url
    if file.answers is not None:
        document["agent"]["answers"] = [answer.as_json() for answer in file.answers]
    source = _Source(
        cases=file.cases_source,
        lines=[row.line for row in file.cases.rows],
        problems=[(problem.line, problem.cause) for problem in file.cases.problems],
        ignored_columns=file.cases.ignored_columns,
        warehouse=file.warehouse.variable,
        environments={name: link.variable for name, link in file.environment_warehouses.items()},
    )
    cases = [row.case.model_dump(mode="json", exclude_unset=True) for row in file.cases.rows]
    return {**document, "cases": cases, SOURCE_KEY: source.as_json()}


def loaded_from_json(document: object, name: str) -> LoadedFile:
    """The key `source` is optional. Without it, a case's line is its place in the list."""
    if not isinstance(document, dict):
        raise InvalidInput(f"{name} is not a workspace file, which has the key 'workspace'.")
    given = dict(document)
    source = validated(_Source, given.pop(SOURCE_KEY, {}), what=f"{name}: {SOURCE_KEY}")
    keys = validated(WorkspaceFile, given, what=name)
    answers = keys.agent.get("answers")
    if isinstance(keys.cases, str) or isinstance(answers, str):
        raise InvalidInput(f"{name}: a server reads no file, so give cases and answers as lists.")
    return LoadedFile(
        name=name,
        keys=keys,
        warehouse=WarehouseLink(url=keys.warehouse, variable=source.warehouse),
        environment_warehouses={
            label: WarehouseLink(url=entry.warehouse, variable=source.environments.get(label, ""))
            for label, entry in keys.environments.items()
        },
        cases=_cases(keys.cases or [], source),
        cases_source=source.cases or name,
        answers=None
        if answers is None
        else validated(list[RecordedAnswer], answers, what=f"{name}: agent.answers"),
    )


def _cases(entries: list[Any], source: _Source) -> CaseFile:
    placed = list(entries)
    for place, (entry, line) in enumerate(zip(entries, source.lines, strict=False)):
        if isinstance(entry, dict):
            placed[place] = LinedMapping(entry)
            placed[place].line = line
    read = cases_from_yaml(placed)
    problems = [*(Problem(*each) for each in source.problems), *read.problems]
    return replace(read, problems=problems, ignored_columns=source.ignored_columns)
