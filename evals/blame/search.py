"""Bisects a list of edits. It knows nothing of agents: it only asks whether a set fails."""

from collections.abc import Callable, Collection, Sequence

Fails = Callable[[Collection[str]], bool]


def harmful_groups(
    edits: Sequence[str], fails: Fails, suspects: Collection[str] = ()
) -> list[list[str]]:
    """Sets that each fail and have no edit to spare, until what is left passes.

    All the edits together must fail, and none at all must pass. Suspects are tried first.
    """
    groups = []
    left = sorted(edits, key=lambda edit: edit not in suspects)
    while left and fails(left):
        group = _one_group(left, fails, first=sum(edit in suspects for edit in left))
        groups.append(sorted(group, key=edits.index))
        left = [edit for edit in left if edit not in group]
    return groups


def questions_for_one_cause(edits: int) -> int:
    """The bisection, the cause alone, and all the rest without it."""
    return (edits - 1).bit_length() + 2 if edits > 1 else 0


def _one_group(edits: Sequence[str], fails: Fails, first: int) -> list[str]:
    """The last edit of the shortest failing prefix is needed. Its partners all come before it."""
    group: list[str] = []
    while edits and not (group and fails(group)):
        passing, failing = 0, len(edits)
        while failing - passing > 1:
            middle = first if passing < first < failing else (passing + failing) // 2
            if fails([*group, *edits[:middle]]):
                failing = middle
            else:
                passing = middle
        group.append(edits[passing])
        edits = edits[:passing]
    # Where one edit undoes another's harm, the search can take in an edit that is not needed.
    for edit in list(group):
        rest = [other for other in group if other != edit]
        if rest and fails(rest):
            group = rest
    return group
