"""Brings a pulled workspace into the files that hold it, and changes only what differs."""

import re
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from assay.agents.base import RecordedAnswer
from assay.agents.kinds import DEFAULT_AGENT, agent_kind
from assay.core.cases import Case
from assay.core.errors import InvalidInput
from assay.core.values import validated
from assay.files.documents import dump_json, dump_yaml, load_yaml, read_file
from assay.files.records import read_document, read_file_or_folder
from assay.files.splices import edit_document
from assay.sql.engines.urls import anchored, redact
from workspaces.accounts.members import DEFAULT_ORGANIZATION
from workspaces.cases.answer_files import read_answers
from workspaces.cases.file_edits import CaseEdits, edit_case_file
from workspaces.cases.files import cases_from_yaml, read_cases
from workspaces.drafts.context import Kind, kind_of
from workspaces.drafts.diff import is_reordered
from workspaces.drafts.evaluator_settings import EvaluatorSettings
from workspaces.file.loader import AGENT_LOCATION, VARIABLE
from workspaces.file.plan import CASE_FILE
from workspaces.file.schema import WorkspaceFile
from workspaces.runtime.connections import AGENT_SECRETS, WarehouseLink
from workspaces.settings.values import Settings

Document = dict[str, Any]
_NOTHING = object()


@dataclass
class Update:
    files: dict[Path, bytes] = field(default_factory=dict)  # What each is to hold.
    warnings: list[str] = field(default_factory=list)


def updated_files(path: Path, pulled: Document, environ: Mapping[str, str]) -> Update:
    """The workspace file at `path`, and its file of cases, as they hold what was `pulled`."""
    is_json = path.suffix.lower() == ".json"
    dump = dump_json if is_json else dump_yaml
    data = read_file(path) if path.is_file() else b""
    try:
        read = read_document if is_json else lambda name, data: load_yaml(data, name)
        old = read(str(path), data) if data.strip() else None
        if old is None:  # At most comments, such as the line that names the schema.
            return Update({path: (data.rstrip() + b"\n").lstrip() + dump(pulled)})
        if not isinstance(old, dict) or "workspace" not in old:
            raise InvalidInput(f"{path} is not a workspace file, which has the key 'workspace'.")
        update = Update()
        new = _Merge(path, old, deepcopy(pulled), environ, update).document()
    except InvalidInput as error:
        advice = "Nothing was written. Correct the file, or pull to another."
        raise InvalidInput(f"{error.message}\n{advice}") from None
    edited = edit_document(data, new, is_json=is_json)
    if edited is None:
        update.warnings.append(f"{path} was written anew, since its layout could not be kept.")
    update.files[path] = edited or dump(new)
    return update


@dataclass
class _Merge:
    path: Path
    old: Document
    pulled: Document
    environ: Mapping[str, str]
    update: Update

    def document(self) -> Document:
        old, pulled, marks = self.old, self.pulled, self.pulled.pop("seen", {})
        dialect = self._dialect()
        cases = self._cases([Case(**each) for each in pulled.pop("cases", [])], dialect, marks)
        # From here on, `said` is the old file with no secret, variable or other file in it.
        said = deepcopy({key: old[key] for key in old if key not in ("cases", "seen")})
        stale = self._hide_secrets(said, marks)
        self._hide_answers(said, marks)
        for key in ("agent", "evaluator"):  # With no kind, the file gives only a part of it.
            if isinstance(given := said.get(key) or {}, dict) and "kind" not in given:
                rest = pulled.get(key, {})
                is_default = len(rest) == 1 and (key == "evaluator" or rest == _DEFAULT_AGENT)
                said[key] = (rest if key not in marks and (given or is_default) else {}) | given
        kept = _without(old, stale)
        new: Document = _merged(kept, self._meaning(said), pulled, self._meaning(pulled))
        self._note_order("skills", _at(new, "skills"), _at(pulled, "skills"))
        for key, value in {"cases": cases, "seen": marks}.items():
            if value or (key in old and not old[key]):
                new[key] = value or old[key]
            else:
                new.pop(key, None)
        return new

    @property
    def _name(self) -> str:
        return str(self.path)

    def _dialect(self) -> str:
        for written in (self.pulled.get("warehouse", ""), self.old.get("warehouse") or ""):
            if "://" in (url := self._filled(str(written))):
                return WarehouseLink(url=url).dialect
        return ""

    def _filled(self, text: str) -> str:
        return VARIABLE.sub(lambda name: self.environ.get(name[1]) or name[0], text)

    def _cases(self, cases: list[Case], dialect: str, marks: dict[str, str]) -> object:
        held = self.old.get("cases") or []
        if isinstance(held, list):
            edits = CaseEdits(cases_from_yaml(held), self._name, cases, dialect)
            self._note_order("cases", edits.keys, [case.key for case in cases])
            return edits.entries(held)
        source = self.path.parent / str(held)
        data = read_file_or_folder(source)
        edits = CaseEdits(read_cases(str(source), data), str(source), cases, dialect)
        edited = edit_case_file(source, data, edits)
        if edited is None:
            self.update.warnings.append(
                f"The workspace's cases differ from those in {source}, which Assay cannot edit. "
                "Write them to a new file with `assay export_cases`."
            )
            _drop_marks(marks, Kind.CASE)
        else:
            self._note_order("cases", edits.keys, [case.key for case in cases])
            self.update.files |= edited
        if any(kind_of(name) == Kind.CASE for name in marks):
            marks[CASE_FILE] = str(held)
        return held

    def _note_order(self, what: str, held: Iterable[str], wanted: Iterable[str]) -> None:
        """To move an entry would part it from its comments."""
        if is_reordered(held, wanted):
            self.update.warnings.append(
                f"The workspace has its {what} in another order. The file keeps its own, which "
                "a push will apply. To get the workspace's, pull to a new file."
            )

    def _hide_answers(self, said: Document, marks: dict[str, str]) -> None:
        agent, answers = said.get("agent"), self.pulled.get("agent", {}).get("answers")
        if isinstance(agent, dict) and isinstance(name := agent.get("answers"), str) and answers:
            held = read_answers(name, read_file(self.path.parent / name))
            if [each.as_json() for each in held] != answers:
                self.update.warnings.append(f"The recorded answers differ from those in {name}.")
                _drop_marks(marks, Kind.ANSWER)
            agent["answers"] = answers

    def _hide_secrets(self, said: Document, marks: dict[str, str]) -> list[tuple[str, ...]]:
        """Returns the secrets whose address has changed, so that the new one is not sent them."""
        said.pop("webhook", None)
        # The path to each part that has an address: its item, and the keys of address and secrets.
        parts: dict[tuple[str, ...], tuple[str, ...]] = {
            (): ("warehouse", "warehouse"),
            ("agent",): ("agent", "url", *AGENT_SECRETS),
            ("agent", "poll"): ("agent", "url"),
        }
        for name in _at(said, "providers"):
            parts["providers", name] = (f"provider:{name}", "base_url", "api_key")
        for name in _at(said, "environments"):
            parts["environments", name] = (f"environment:{name}", "warehouse")
        stale = []
        for path, (item, address, *secrets) in parts.items():
            mine, theirs = _at(said, *path), _at(self.pulled, *path)
            held = [key for key in secrets if mine.pop(key, _NOTHING) is not _NOTHING]
            filled = AGENT_LOCATION if item == "agent" else [address]
            for key in list(mine) if "providers" in path else mine.keys() & filled:
                written, stored = mine[key], theirs.get(key)
                if not isinstance(written, str) or not stored:
                    continue
                if self._stands_for(written, str(stored), is_edited=item in marks):
                    mine[key] = stored
                    if written != stored and VARIABLE.search(self._filled(written)):
                        marks.pop(item, None)  # The file may lack the edit, for all we can tell.
                elif VARIABLE.search(written):
                    mine[key] = "https://changed.invalid"
            is_moved = (mine.get(address) or "") != (theirs.get(address) or "")
            if is_moved and (address in mine or "providers" in path):
                stale += [(*path, key) for key in held]
        return stale

    def _stands_for(self, written: str, stored: str, *, is_edited: bool) -> bool:
        filled, folder = self._filled(written), self.path.resolve().parent
        if stored in (written, filled):
            return True
        if VARIABLE.search(filled) or (filled != written and not is_edited):
            # A variable may be unset here, or have another value than where the file was pushed.
            around = map(re.escape, VARIABLE.split(written)[::2])
            return bool(re.fullmatch(".*".join(around), stored))
        return anchored(stored, folder) == redact(anchored(filled, folder))

    def _meaning(self, document: Document) -> Document:
        """Every setting at its full length, so that two spellings of one are equal."""
        keys = validated(WorkspaceFile, document, what=self._name)
        meaning = keys.model_dump(mode="json")
        meaning["organization"] = keys.organization or DEFAULT_ORGANIZATION
        defaults = Settings().model_dump(mode="json")
        defaults |= defaults.pop("connections") | defaults.pop("leniency")
        for key in meaning.keys() & defaults.keys() - {"warehouse"}:
            meaning[key] = meaning[key] if keys.has(key) else defaults[key]
        agent = keys.agent or _DEFAULT_AGENT
        settings = {key: agent[key] for key in agent if key != "answers"}
        meaning["agent"] = _in_full(settings, lambda given: agent_kind(given.get("kind"))(**given))
        if isinstance(answers := agent.get("answers"), list):
            read = validated(list[RecordedAnswer], answers, what=self._name)
            meaning["agent"]["answers"] = [each.as_json() for each in read]
        meaning["evaluator"] = _in_full(keys.evaluator, EvaluatorSettings.model_validate)
        for key in _SETS:
            meaning[key] = sorted(meaning[key])
        meaning["row_security"].sort(key=lambda rule: rule["table"])
        return meaning


_DEFAULT_AGENT = DEFAULT_AGENT.as_json()
_SETS = ("hidden_tables", "scan_values")


def _in_full(given: Document, read: Callable[[Document], Any]) -> Document:
    try:
        return dict(read(given).model_dump(mode="json"))
    except (ValidationError, InvalidInput):  # The pulled one is valid, so this one differs.
        return dict(given)


def _merged(old: Any, meant: Any, new: Any, wanted: Any) -> Any:
    """`new`, spelt as `old` is wherever the two mean the same. The others are their meanings."""
    if meant == wanted:
        return old
    if not all(isinstance(each, dict) for each in (old, meant, new, wanted)):
        return new
    merged = {}
    for key, value in old.items():
        name = str(key)
        if name in new:
            merged[key] = _merged(value, meant.get(name, _NOTHING), new[name], wanted.get(name))
        elif meant.get(name, _NOTHING) == wanted.get(name, _NOTHING):
            merged[key] = value  # A secret, or a default that is written out.
    names = set(map(str, old))
    added = (key for key in new if key not in names and meant.get(key, _NOTHING) != wanted.get(key))
    return merged | {key: new[key] for key in added}


def _at(document: Document, *path: str) -> Document:
    for key in path:
        document = inner if isinstance(inner := document.get(key), dict) else {}
    return document


def _without(document: Document, paths: list[tuple[str, ...]]) -> Document:
    kept = {key: deepcopy(value) for key, value in document.items() if key != "cases"}
    for *path, key in paths:
        del _at(kept, *path)[key]
    return {key: kept.get(key, value) for key, value in document.items()}


def _drop_marks(marks: dict[str, str], kind: Kind) -> None:
    for name in [name for name in marks if kind_of(name) == kind]:
        del marks[name]
