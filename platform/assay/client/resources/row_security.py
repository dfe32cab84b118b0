"""The client's calls for row security."""

from collections.abc import Sequence

from assay.client.exchange import AgentId, Mode, Resource, Send, Steps, call, fetch, route
from assay.schemas.row_security import PublicTables, RowSecurityReport


class RowSecurity(Resource[Mode]):
    @call
    def check(self, agent_id: AgentId, version: int | None = None) -> Steps[RowSecurityReport]:
        """Checks the draft, or this version."""
        request = Send("POST", route(agent_id, "row-security-check"), {"version": version})
        return (yield from fetch(RowSecurityReport, request))

    @call
    def public_tables(self, agent_id: AgentId) -> Steps[list[str]]:
        request = Send("GET", route(agent_id, "settings", "public-tables"))
        return (yield from fetch(PublicTables, request)).patterns

    @call
    def set_public_tables(self, agent_id: AgentId, patterns: Sequence[str]) -> Steps[list[str]]:
        body = PublicTables(patterns=list(patterns))
        request = Send("PUT", route(agent_id, "settings", "public-tables"), body)
        return (yield from fetch(PublicTables, request)).patterns
