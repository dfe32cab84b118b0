"""The three-way merge of a file, a workspace and what was last pushed, on their items' digests."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from assay.sealing import digest
from workspaces.models import Workspace

Digests = Mapping[str, str]  # By the item's name. An absent item has none.
# Before a digest that release 0.1 stored, where it may have come from a pull and not from a file.
UNSURE = "?"


@dataclass(frozen=True, kw_only=True)
class Base:
    """What the pushes so far have held. Only a push changes it."""

    digests: Digests = field(default_factory=dict)
    # Of the file's own words, for each item that it gave only in part.
    amendments: Digests = field(default_factory=dict)
    overwrites: int = 0  # Pushes that replaced an edit made elsewhere.

    @classmethod
    def of(cls, workspace: Workspace) -> "Base":
        return cls(
            digests=workspace.synced,
            amendments=workspace.synced_amendments,
            overwrites=workspace.overwrites,
        )

    def store(self, workspace: Workspace) -> None:
        Workspace.objects.filter(pk=workspace.pk).update(
            synced=self.digests, synced_amendments=self.amendments, overwrites=self.overwrites
        )

    def edits(self, current: Digests) -> dict[str, str]:
        """A mark for each item that was edited elsewhere, by which a file says that it knows.

        A mark lapses once it is used, so it cannot undo the same edit when that is made again.
        """
        return {
            name: digest([self.digests.get(name), current.get(name), self.overwrites])[:12]
            for name in sorted({*self.digests, *current})
            if self.digests.get(name) != current.get(name)
        }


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
    overwrite: Collection[str],
) -> Merge:
    """Decides each item that the file has `stated`, if only by leaving it out of a list.

    The file wins wherever an item is neither kept nor in conflict, as it does in `overwrite`.
    """
    kept, conflicts, overwrote = [], [], False
    digests = dict(base.digests)
    for name in sorted(stated):
        last, now, wanted = (each.get(name, "") for each in (base.digests, current, file))
        if now == last or name in overwrite:
            overwrote |= now not in (last, wanted)
        elif now == wanted:
            if name in amendments and last and not last.startswith(UNSURE):
                continue  # The edit may lie in the part that the file does not hold.
        elif wanted == last.removeprefix(UNSURE) or (last.startswith(UNSURE) and not wanted):
            kept.append(name)
            continue
        else:
            conflicts.append(name)
        digests[name] = wanted
    unstated = {name: each for name, each in base.amendments.items() if name not in stated}
    following = Base(
        digests={name: each for name, each in digests.items() if each},
        amendments={**unstated, **amendments},
        overwrites=base.overwrites + overwrote,
    )
    return Merge(kept=kept, conflicts=conflicts, base=following)
