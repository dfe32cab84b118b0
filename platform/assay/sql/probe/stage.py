"""Where the queries run on made-up rows, in the engine's own semantics."""

from abc import ABC, abstractmethod

from assay.sql.catalog import Table
from assay.sql.probe.constraints import Database
from assay.sql.rows import Rows


class Stage(ABC):
    """Every query passes the reader's guard. Nothing is written to the warehouse."""

    @abstractmethod
    def load(self, database: Database, *, backwards: bool = False) -> bool:
        """False if the engine rejects the rows. `backwards` has it meet them in reverse."""

    @abstractmethod
    def run(self, sql: str) -> Rows:
        """On the rows that were loaded last."""

    @abstractmethod
    def computed_columns(self, table: Table) -> set[str]:
        """Those that the engine works out from the others."""
