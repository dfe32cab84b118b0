"""The date and the time zone that a workspace has fixed for its tests."""

from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo, available_timezones

from pydantic import field_validator

from assay.core.values import Value


class Clock(Value):
    today: date | None = None
    time_zone: str = ""

    @field_validator("time_zone")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if not name:
            return name
        known = {each.casefold(): each for each in available_timezones()}
        if name.strip().casefold() not in known:
            raise ValueError("give the name of a time zone, such as Europe/Berlin or UTC")
        return known[name.strip().casefold()]

    def now(self) -> datetime | None:
        """The start of a fixed day; with only a zone, this second there; else None."""
        zone = ZoneInfo(self.time_zone) if self.time_zone else UTC
        if self.today:
            return datetime.combine(self.today, time(), zone)
        return datetime.now(zone).replace(microsecond=0) if self.time_zone else None
