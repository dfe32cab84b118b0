"""A Python function as the agent."""

import asyncio
import inspect
import re
import time
from collections.abc import Awaitable, Mapping
from concurrent.futures import Future, wait
from copy import deepcopy
from functools import cache
from threading import Thread
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field
from pydantic_core import to_jsonable_python

from assay.agents.base import AgentContext, Question
from assay.agents.external import ExternalAgent
from assay.agents.local import load_function
from assay.agents.settings import AgentResources, AgentSettings
from assay.core.errors import Cancelled
from assay.http.retries import CallFailed
from assay.http.secrets import Scrubber

POLL_SECONDS = 0.2
_IS_A_QUERY = re.compile(r"[\s(]*(select\b|with\b.*\bas\s*\()", re.IGNORECASE | re.DOTALL)


class PythonAgent(ExternalAgent):
    def __init__(self, context: AgentContext, call: str, *, timeout: float = 120) -> None:
        super().__init__(context, Scrubber([]))
        self._function, self._timeout = load_function(call), timeout
        self._parameters = inspect.signature(self._function).parameters
        self._loop = _event_loop()

    def _reply_to(self, request: dict[str, Any], question: Question) -> dict[str, Any]:
        outcome: Future[Any] = Future()
        # On a thread of its own, since a function that hangs can only be left behind.
        Thread(target=self._call, args=[deepcopy(request), outcome], daemon=True).start()
        deadline = time.monotonic() + self._timeout
        while not wait([outcome], POLL_SECONDS).done:
            if question.cancel.is_set():
                raise Cancelled
            if time.monotonic() > deadline:
                raise CallFailed(f"did not answer within {self._timeout:g} s")
        if error := outcome.exception():
            raise CallFailed(f"raised {type(error).__name__}: {str(error)[:500]}")
        return _as_reply(outcome.result())

    def _call(self, request: dict[str, Any], outcome: Future[Any]) -> None:
        try:
            returned = self._invoke(request)
            if inspect.isawaitable(returned):
                returned = asyncio.run_coroutine_threadsafe(_awaited(returned), self._loop).result()
            outcome.set_result(returned)
        except BaseException as error:
            outcome.set_exception(error)

    def _invoke(self, request: dict[str, Any]) -> Any:
        """Parameters named after the request's keys get those. Otherwise it gets the request."""
        if any(each.kind is each.VAR_KEYWORD for each in self._parameters.values()):
            return self._function(**request)
        if "question" not in self._parameters:
            return self._function(request)
        return self._function(**{key: request[key] for key in self._parameters if key in request})


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One for every call, since an async client that the function keeps is tied to its loop."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, daemon=True).start()
    return loop


async def _awaited(pending: Awaitable[Any]) -> Any:
    return await pending


def _as_reply(returned: Any) -> dict[str, Any]:
    if isinstance(returned, str):
        return {"sql" if _IS_A_QUERY.match(returned) else "text": returned}
    reply = {} if returned is None else to_jsonable_python(returned, serialize_unknown=True)
    if not isinstance(reply, Mapping):
        raise CallFailed(f"returned {type(returned).__name__}, where a dict or a string is needed")
    return dict(reply)


def _names_a_function(call: str) -> str:
    if not re.fullmatch(r"[\w.]+:[\w.]+", call):
        raise ValueError("name a module and a function, as in shop.agent:ask")
    return call


class PythonAgentSettings(AgentSettings):
    kind: Literal["python"]
    call: Annotated[str, Field(max_length=400), AfterValidator(_names_a_function)]
    timeout: float = Field(default=120, gt=0, le=1800)

    label = "Python: a function of your own"
    is_local_only = True

    @property
    def display_name(self) -> str:
        return self.call

    def check_can_run(self) -> None:
        load_function(self.call)

    def build(self, resources: AgentResources) -> PythonAgent:
        return PythonAgent(resources.context(), self.call, timeout=self.timeout)
