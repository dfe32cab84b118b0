"""What the engines that read one file share."""

import stat
from pathlib import Path

from assay.core.errors import InvalidInput
from assay.sql.engines import scheme
from assay.sql.engines.urls import file_path
from assay.sql.errors import WarehouseUnavailable


def path_of(url: str) -> Path:
    path = file_path(url)
    if path is None:
        kind = scheme(url)
        raise InvalidInput(f"Write {kind}:///relative/path or {kind}:////absolute/path.")
    return path.absolute()


class WarehouseFile:
    """The file that a connection opened. A nightly load may put another in its place."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._identity = self._identify()

    def require_same(self) -> None:
        if self._identify() != self._identity:
            raise self.unavailable("it was replaced")

    def unavailable(self, cause: object) -> WarehouseUnavailable:
        return WarehouseUnavailable(f"The warehouse {self.path} cannot be read: {cause}.")

    def _identify(self) -> tuple[int, int]:
        try:
            status = self.path.stat()
        except OSError as error:
            raise self.unavailable(error.strerror) from None
        if not stat.S_ISREG(status.st_mode):
            raise self.unavailable("it is not a file")
        return status.st_dev, status.st_ino
