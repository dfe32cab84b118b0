"""Reads cron lines, in the server's time zone."""

from datetime import datetime

from croniter import CroniterBadDateError, croniter
from django.utils import timezone

from assay.errors import InvalidInput

LONGEST_LINE = 100
FIELDS = {
    "minute": "0 to 59",
    "hour": "0 to 23",
    "day of the month": "1 to 31",
    "month": "1 to 12, or JAN to DEC",
    "day of the week": "0 to 7, or SUN to SAT",
}
SHORTHANDS = ("@hourly", "@daily", "@weekly", "@monthly", "@yearly")


class BadCron(InvalidInput):
    code = "invalid_cron"


def checked_cron(line: str) -> str:
    """The line with single spaces. Raises BadCron, naming the field that is at fault."""
    parts = line.split()
    cron = " ".join(parts)
    if len(cron) > LONGEST_LINE:
        raise BadCron(f"A cron line may have up to {LONGEST_LINE} characters.")
    if cron in SHORTHANDS:
        return cron
    if len(parts) != len(FIELDS):
        raise BadCron(
            f"A cron line has five fields ({', '.join(FIELDS)}), and this has {len(parts)}. "
            "For every day at 03:00, write 0 3 * * *"
        )
    for position, (name, allowed) in enumerate(FIELDS.items()):
        alone = ["*"] * len(FIELDS)
        alone[position] = part = parts[position]
        # croniter's R would draw another random time whenever the line is read.
        if not part.isascii() or part[0] in "rR" or not croniter.is_valid(" ".join(alone)):
            raise BadCron(f"'{part}' is no {name} in a cron line. Use {allowed}, or *.")
    try:
        next_time(cron)
    except CroniterBadDateError:
        raise BadCron(f"The cron line '{cron}' names a date that never comes.") from None
    except ValueError as error:
        raise BadCron(f"The cron line '{cron}' cannot be read: {error}") from None
    return cron


def next_time(cron: str) -> datetime:
    return croniter(cron, timezone.localtime()).get_next(datetime)
