"""A team's own HTTP agent, scripted: each reply is a dict, or a Fault, Raw, Hang or Cut."""

from tests.support.scripted_server import Cut, Fault, Hang, Raw, ScriptedServer

__all__ = ["AgentServer", "Cut", "Fault", "Hang", "Raw"]


class AgentServer(ScriptedServer):
    path = "/ask"
