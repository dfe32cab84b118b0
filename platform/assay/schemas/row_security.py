"""The API's shapes for the row-security check and public tables."""

from pydantic import Field

from assay.schemas.base import Reply, Request
from assay.schemas.runs import RowSecurityCheck


class ClosedTable(Reply):
    table: str
    behind: str = Field(description="For a view, the closed table that it reads.")
    filter: str = Field(description="That of a rule which would open it, if one can be drafted.")


class RowSecurityReport(RowSecurityCheck):
    closed: list[ClosedTable] = Field(description="The tables that no end user can read.")


class PublicTables(Request):
    patterns: list[str] = Field(description="Names of tables, in which `*` stands for any text.")
