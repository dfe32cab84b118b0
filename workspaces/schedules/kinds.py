"""The kinds of job that can be scheduled."""

from dataclasses import dataclass

from django.conf import settings

from assay.errors import NotFound


@dataclass(frozen=True)
class Timing:
    """What a workspace has until someone changes it."""

    cron: str
    is_on: bool = False


DEFAULTS = {
    "audit": Timing("0 5 * * MON"),
    "review": Timing("0 3 * * *", is_on=True),
    "scheduled_run": Timing("0 6 * * *"),
}


def schedulable() -> dict[str, Timing]:
    return {kind: timing for kind, timing in DEFAULTS.items() if kind in settings.ASSAY_JOBS}


def default_timing(kind: str) -> Timing:
    kinds = schedulable()
    if kind not in kinds:
        raise NotFound(f"There is no schedule of the kind '{kind}'. There are: {', '.join(kinds)}.")
    return kinds[kind]
