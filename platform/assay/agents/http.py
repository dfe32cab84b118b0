"""A team's own agent, asked over HTTP."""

from collections.abc import Mapping
from threading import Event
from types import MappingProxyType
from typing import Any, Literal

import httpx2

from assay.agents.base import AgentContext, Question
from assay.agents.external import ExternalAgent
from assay.agents.settings import AgentResources, RemoteAgentSettings
from assay.http import transport
from assay.http.retries import Retrier
from assay.http.secrets import Scrubber, header_secrets, url_secrets


class HttpAgent(ExternalAgent):
    def __init__(
        self,
        context: AgentContext,
        url: str,
        *,
        headers: Mapping[str, str] = MappingProxyType({}),
        timeout: float = 120,
    ) -> None:
        headers = {name: value.strip() for name, value in headers.items()}
        transport.check_address(url, "the agent")
        transport.check_headers(headers, "the agent")
        super().__init__(context, Scrubber([*header_secrets(headers), *url_secrets(url)]))
        self._url = url
        self._headers = httpx2.Headers(transport.JSON_HEADERS)
        self._headers.update(headers)
        self._timeout = timeout
        self._client = transport.http_client()
        self._retrier = Retrier()

    def _reply_to(self, request: dict[str, Any], question: Question) -> dict[str, Any]:
        content = transport.encode(request)
        return self._retrier.call(lambda: self._post(content, question.cancel), question.cancel)

    def _post(self, content: bytes, cancel: Event) -> dict[str, Any]:
        timeouts = transport.timeouts(self._timeout)
        return transport.exchange(
            lambda: self._client.post(
                self._url, content=content, headers=self._headers, timeout=timeouts
            ),
            seconds=self._timeout,
            cancel=cancel,
            scrub=self._scrub,
        )


class HttpAgentSettings(RemoteAgentSettings):
    kind: Literal["http"]

    label = "HTTP: your own agent, at an address"

    def build(self, resources: AgentResources) -> HttpAgent:
        context = resources.context()
        return HttpAgent(context, self.url, headers=resources.headers, timeout=self.timeout)
