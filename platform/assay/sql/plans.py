from dataclasses import dataclass
from assay.sql.errors import QueryRefused
from assay.sql.guard.guard import Guard
from assay.sql.guard.statement import read_statement


@dataclass(frozen=True)
class Plan:
    sql: str
    values: tuple = ()

    def explain(self, error):
        return error


class Planner:
    def __init__(self, lineage, engine, access):
        self.names = lineage.names
        self.guard = Guard(lineage, access.hidden)
        self._access = access

    def plan(self, sql, filtered):
        if self._access.rules and self._access.identity:
            raise QueryRefused("Row security is not available yet.")
        statement = read_statement(sql, self.names.dialect)
        self.guard.check(statement)
        return Plan(statement.text)
