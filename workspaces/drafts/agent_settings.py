"""Which agent a context tests, and how it is reached."""

import re
from typing import Annotated, Literal
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator, Field

from assay.core.values import Value


def _checked_address(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:  # Its message quotes the address, which may hold a password.
        is_usable = False
    if not is_usable:
        raise ValueError("an address starts with http:// or https:// and names a host")
    if "@" in parts.netloc:
        raise ValueError("an address holds no credentials; give them as a header or a key")
    return url


def _without_secret(url: str) -> str:
    for name, _ in parse_qsl(urlsplit(url).query):
        if re.search("key|token|secret|password|^(code|sig|signature|auth)$", name, re.IGNORECASE):
            raise ValueError(f"addresses are stored in the clear; send '{name}' as a header")
    return url


def _names_a_function(call: str) -> str:
    if not re.fullmatch(r"[\w.]+:[\w.]+", call):
        raise ValueError("name a module and a function, as in shop.agent:ask")
    return call


HttpAddress = Annotated[str, Field(max_length=2000), AfterValidator(_checked_address)]
PublicAddress = Annotated[HttpAddress, AfterValidator(_without_secret)]


class BuiltinAgentSettings(Value):
    kind: Literal["builtin"]
    model: str = ""  # Empty follows the workspace's.
    provider: str = ""
    max_steps: int = Field(default=8, ge=1, le=50)
    embedding_model: str = ""


class HttpAgentSettings(Value):
    kind: Literal["http"]
    url: PublicAddress
    timeout: float = Field(default=120, gt=0, le=1800)


class PythonAgentSettings(Value):
    kind: Literal["python"]
    call: Annotated[str, Field(max_length=400), AfterValidator(_names_a_function)]
    timeout: float = Field(default=120, gt=0, le=1800)


class RecordedAgentSettings(Value):
    kind: Literal["recorded"]


AgentSettings = (
    BuiltinAgentSettings | HttpAgentSettings | PythonAgentSettings | RecordedAgentSettings
)
AGENT_KINDS: dict[str, type[AgentSettings]] = {
    "builtin": BuiltinAgentSettings,
    "http": HttpAgentSettings,
    "python": PythonAgentSettings,
    "recorded": RecordedAgentSettings,
}
