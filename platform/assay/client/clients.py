"""The two clients. They differ only in how they wait."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self, TypeVar
from weakref import WeakKeyDictionary

import httpx2
from pydantic import BaseModel

from assay.client.errors import ApiError, ServerUnreachable, error_in
from assay.client.exchange import (
    AgentId,
    Awaited,
    Blocking,
    Mode,
    Pause,
    Resource,
    Send,
    Steps,
    call,
    fetch,
    route,
)
from assay.client.resources.cases import Cases, Tests
from assay.client.resources.deployments import Deployments, Versions
from assay.client.resources.feedback import ExecutionFeedbackCalls
from assay.client.resources.graders import Graders
from assay.client.resources.proposals import Findings, Proposals
from assay.client.resources.reviews import Reviews
from assay.client.resources.row_security import RowSecurity
from assay.client.resources.runs import Runs
from assay.client.resources.traces import Agents, Traces
from assay.client.resources.workspaces import Workspaces
from assay.core.errors import InvalidInput
from assay.schemas.base import ErrorReply
from assay.schemas.traces import Answer, LiveQuestion, Progress

T = TypeVar("T")
SECONDS = 600.0  # An agent's answer can take minutes.


class Events:
    def __init__(self) -> None:
        self._name = ""

    def read(self, line: str) -> Iterator[Progress | Answer]:
        field, _, value = line.partition(": ")
        if field == "event":
            self._name = value
        elif field == "data" and self._name == "step":
            yield Progress.model_validate_json(value)
        elif field == "data" and self._name == "answer":
            yield Answer.model_validate_json(value)
        elif field == "data" and self._name == "error":
            raise ApiError(424, ErrorReply.model_validate_json(value).error)

    def end(self) -> None:
        if self._name != "answer":
            raise ServerUnreachable("The stream ended before the answer came.")


class _Client(Resource[Mode]):
    def __init__(
        self, base_url: str | None, api_key: str | None, perform: Callable[[Steps[Any]], Any]
    ) -> None:
        super().__init__(perform)
        address = (base_url or os.environ.get("ASSAY_URL", "")).strip().rstrip("/")
        if not address.startswith(("http://", "https://")):
            raise InvalidInput("Give the server's http:// or https:// address, or set ASSAY_URL.")
        # People paste the address of the screens, or of the API itself.
        self.base_url = address.removesuffix("/admin").removesuffix("/api/v1")
        self.set_api_key(api_key or os.environ.get("ASSAY_TOKEN", ""))
        self.workspaces: Workspaces[Mode] = Workspaces(perform)
        self.cases: Cases[Mode] = Cases(perform)
        self.tests: Tests[Mode] = Tests(perform)
        self.runs: Runs[Mode] = Runs(perform)
        self.row_security: RowSecurity[Mode] = RowSecurity(perform)
        self.versions: Versions[Mode] = Versions(perform)
        self.deployments: Deployments[Mode] = Deployments(perform)
        self.agents: Agents[Mode] = Agents(perform)
        self.traces: Traces[Mode] = Traces(perform)
        self.graders: Graders[Mode] = Graders(perform)
        self.proposals: Proposals[Mode] = Proposals(perform)
        self.findings: Findings[Mode] = Findings(perform)
        self.reviews: Reviews[Mode] = Reviews(perform)
        self.execution_feedback: ExecutionFeedbackCalls[Mode] = ExecutionFeedbackCalls(perform)
        self.agent_feedback: ExecutionFeedbackCalls[Mode] = self.execution_feedback

    def set_api_key(self, api_key: str) -> None:
        if not (api_key.strip().isascii() and api_key.strip().isprintable()):
            raise InvalidInput("A token is one line of ASCII text.")
        self._api_key = api_key.strip()

    @call
    def request(
        self, /, method: str, path: str, body: Mapping[str, Any] | None = None, **query: Any
    ) -> Steps[Any]:
        """Any route, by its path under /api/v1/. Returns its JSON."""
        return (yield from fetch(object, Send(method, path.lstrip("/"), body, query)))

    def _arguments(self, request: Send) -> dict[str, Any]:
        if not self._api_key:
            raise InvalidInput("Give a token to set_api_key, or set ASSAY_TOKEN.")
        body = request.body
        return {
            "method": request.method,
            "url": f"{self.base_url}/api/v1/{request.path}",
            "params": {name: value for name, value in request.query.items() if value is not None},
            # Defaults are left out, so that an earlier server is sent no key that it does not know.
            "json": body.model_dump(mode="json", exclude_defaults=True)
            if isinstance(body, BaseModel)
            else body,
            "headers": {
                "Authorization": f"Bearer {self._api_key}",
                "Idempotency-Key": request.idempotency_key,
            },
        }

    def _streamed(self, agent_id: AgentId, question: str, options: Any) -> dict[str, Any]:
        body = LiveQuestion(question=question, stream=True, **options)
        return self._arguments(Send("POST", route(agent_id, "ask"), body))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (httpx2.TransportError, httpx2.InvalidURL) as error:
            cause = str(error) or type(error).__name__
            raise ServerUnreachable(f"Cannot reach Assay at {self.base_url}: {cause}") from None


class AssayClient(_Client[Blocking]):
    """Reads ASSAY_URL and ASSAY_TOKEN by default. Any thread may use it."""

    def __init__(
        self, base_url: str | None = None, api_key: str | None = None, *, timeout: float = SECONDS
    ) -> None:
        super().__init__(base_url, api_key, self._run)
        self._http = httpx2.Client(timeout=httpx2.Timeout(timeout, connect=10))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def stream(
        self, agent_id: AgentId, question: str, **options: Any
    ) -> Iterator[Progress | Answer]:
        """As `agents.ask`, with each step as it ends. The answer comes last."""
        arguments, events = self._streamed(agent_id, question, options), Events()
        with self._reaching(), self._http.stream(**arguments) as response:
            if not response.is_success:
                response.read()
                raise error_in(response)
            for line in response.iter_lines():
                yield from events.read(line)
        events.end()

    def _run(self, steps: Steps[T]) -> T:
        outcome: Any = None
        while True:
            try:
                wanted = steps.send(outcome)
            except StopIteration as done:
                return done.value  # type: ignore[no-any-return]
            outcome = self._do(wanted)

    def _do(self, wanted: Send | Pause) -> Any:
        if isinstance(wanted, Pause):
            return time.sleep(wanted.seconds)
        try:
            with self._reaching():
                return self._http.request(**self._arguments(wanted))
        except ServerUnreachable as error:
            return error


class AsyncAssayClient(_Client[Awaited]):
    """Reads ASSAY_URL and ASSAY_TOKEN by default."""

    def __init__(
        self, base_url: str | None = None, api_key: str | None = None, *, timeout: float = SECONDS
    ) -> None:
        super().__init__(base_url, api_key, self._run)
        self._timeout = httpx2.Timeout(timeout, connect=10)
        self._pools: WeakKeyDictionary[Any, httpx2.AsyncClient] = WeakKeyDictionary()

    @property
    def _http(self) -> httpx2.AsyncClient:
        """Connections belong to one event loop, and a script may call asyncio.run many times."""
        loop = asyncio.get_running_loop()
        if loop not in self._pools:
            self._pools[loop] = httpx2.AsyncClient(timeout=self._timeout)
        return self._pools[loop]

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def close(self) -> None:
        if pool := self._pools.pop(asyncio.get_running_loop(), None):
            await pool.aclose()

    async def stream(
        self, agent_id: AgentId, question: str, **options: Any
    ) -> AsyncIterator[Progress | Answer]:
        """As `agents.ask`, with each step as it ends. The answer comes last."""
        arguments, events = self._streamed(agent_id, question, options), Events()
        with self._reaching():
            async with self._http.stream(**arguments) as response:
                if not response.is_success:
                    await response.aread()
                    raise error_in(response)
                async for line in response.aiter_lines():
                    for event in events.read(line):
                        yield event
        events.end()

    async def _run(self, steps: Steps[T]) -> T:
        outcome: Any = None
        while True:
            try:
                wanted = steps.send(outcome)
            except StopIteration as done:
                return done.value  # type: ignore[no-any-return]
            outcome = await self._do(wanted)

    async def _do(self, wanted: Send | Pause) -> Any:
        if isinstance(wanted, Pause):
            return await asyncio.sleep(wanted.seconds)
        try:
            with self._reaching():
                return await self._http.request(**self._arguments(wanted))
        except ServerUnreachable as error:
            return error
