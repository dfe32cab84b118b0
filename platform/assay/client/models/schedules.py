"""When a workspace's jobs start by themselves."""

from datetime import datetime

from pydantic import Field

from assay.client.models.base import Reply, Request


class Schedule(Reply):
    kind: str
    cron: str
    on: bool
    time_zone: str
    due_at: datetime | None


class ScheduleChange(Request):
    cron: str | None = Field(default=None, description="Five fields. Null keeps the stored line.")
    on: bool = True
