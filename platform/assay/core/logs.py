"""Logs that a machine can read: one JSON object on each line."""

import json
import logging
import traceback
from datetime import UTC, datetime

_events = logging.getLogger("assay.events")


def log_event(name: str, **facts: object) -> None:
    """The facts must hold no secret and no warehouse value."""
    _events.info(name, extra={"facts": facts})


def log_fault(
    logger: logging.Logger, what: str, error: BaseException, *, withholds_values: bool
) -> None:
    """An error's own message may quote a row, so `withholds_values` leaves it out."""
    if withholds_values:
        frames = "".join(traceback.format_tb(error.__traceback__))
        logger.error("%s\n%s%s", what, frames, type(error).__name__)
    else:
        logger.error(what, exc_info=error)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "facts", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)
