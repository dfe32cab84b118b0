"""The three-way merge of a file, a workspace and what was last pushed, on their items' digests."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from workspaces.encryption import digest
from workspaces.models import Workspace

Digests = Mapping[str, str]  # By the item's name. An absent item has none.
# Before a digest that release 0.1 stored, where it may have come from a pull and not from a file.
UNSURE = "?"


@dataclass(frozen=True, kw_only=True)
class Base:
    """What the pushes so far have held. Only a push changes it."""

    workspace: str = ""  # Its UUID.
    digests: Digests = field(default_factory=dict)
    # Of the file's own words, for each item that it gave only in part.
    amendments: Digests = field(default_factory=dict)
    revisions: Mapping[str, int] = field(default_factory=dict)  # Pushes that affected each item.

    @classmethod
    def of(cls, workspace: Workspace) -> "Base":
        return cls(
            workspace=str(workspace.uuid),
            digests=workspace.synced,
            amendments=workspace.synced_amendments,
            revisions=workspace.synced_revisions,
        )

    def store(self, workspace: Workspace) -> None:
        Workspace.objects.filter(pk=workspace.pk).update(
            synced=self.digests, synced_amendments=self.amendments, synced_revisions=self.revisions
        )

    def marks(self, current: Digests) -> dict[str, str]:
        """For each item that was edited elsewhere, what a pulled file says that it started from."""
        return {
            name: self.mark(name, current.get(name, ""))
            for name in sorted({*self.digests, *current})
            if self.digests.get(name) != current.get(name)
        }

    def mark(self, name: str, content: str) -> str:
        return f"{self._revision(name)}-{digest(content)[:10]}"

    def in_force(self, marks: Mapping[str, str]) -> dict[str, str]:
        """A mark holds in one workspace, and lapses with the next push that affects its item."""
        return {name: mark for name, mark in marks.items() if mark.startswith(self._revision(name))}

    def _revision(self, name: str) -> str:
        return digest([self.workspace, self.revisions.get(name, 0)])[:6]


@dataclass(frozen=True, kw_only=True)
class Merge:
    kept: list[str]  # Edited elsewhere alone, so they stay as they are.
    conflicts: list[str]
    base: Base  # For the next push.


def merge(
    base: Base,
    current: Digests,
    file: Digests,
    *,
    stated: Collection[str],
    amendments: Digests,
    marks: Mapping[str, str],
    overwrite: Collection[str],
) -> Merge:
    """Decides each item that the file has `stated`, if only by leaving it out of a list.

    An item with one of `marks` is compared with what was pulled, and any other with the last push.
    The file wins wherever an item is neither kept nor in conflict, as it does in `overwrite`.
    """
    kept, conflicts = [], []
    digests, revisions = dict(base.digests), dict(base.revisions)
    for name in sorted(stated):
        last, now, wanted = (each.get(name, "") for each in (base.digests, current, file))
        unsure = last.startswith(UNSURE)
        if mark := marks.get(name):
            here, in_file = (mark != base.mark(name, each) for each in (now, wanted))
        else:
            here = now != last
            in_file = wanted != last.removeprefix(UNSURE) and bool(wanted or not unsure)
        if here and name not in overwrite:
            if now == wanted:
                if name in amendments and last and not unsure:
                    continue  # The edit may lie in the part that the file does not hold.
            elif in_file:
                conflicts.append(name)
            else:
                kept.append(name)
                if not mark:
                    continue
        if mark or not last == now == wanted:
            digests[name], revisions[name] = wanted, revisions.get(name, 0) + 1
    unstated = {name: each for name, each in base.amendments.items() if name not in stated}
    following = replace(
        base,
        digests={name: each for name, each in digests.items() if each},
        amendments={**unstated, **amendments},
        revisions=revisions,
    )
    return Merge(kept=kept, conflicts=conflicts, base=following)
