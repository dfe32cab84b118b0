"""A team's own agent, asked over HTTP."""

from collections.abc import Mapping
from threading import Event
from types import MappingProxyType
from typing import Any

import httpx2

from assay.agents.asking import OwnAnswers, with_instructions
from assay.agents.base import AgentUnavailable, Answer, Asker, Briefing, GoldenAsset, Question
from assay.agents.protocol import ANSWER_KEYS, NotTheProtocol, read_answer
from assay.agents.trace import Trace
from assay.llm import transport
from assay.llm.retries import CallFailed, Retrier
from assay.llm.secrets import Scrubber, header_secrets, url_secrets
from assay.llm.usage import Usage


class HttpAgent:
    def __init__(
        self,
        briefing: Briefing,
        url: str,
        *,
        headers: Mapping[str, str] = MappingProxyType({}),
        timeout: float = 120,
    ) -> None:
        headers = {name: value.strip() for name, value in headers.items()}
        transport.check_address(url, "the agent")
        transport.check_headers(headers, "the agent")
        self._briefing = briefing
        self._url = url
        self._headers = httpx2.Headers(transport.JSON_HEADERS)
        self._headers.update(headers)
        self._timeout = timeout
        self._scrub = Scrubber([*header_secrets(headers), *url_secrets(url)])
        self._client = transport.http_client()
        self._retrier = Retrier()
        self._golden = [_golden_json(asset) for asset in briefing.golden]
        self._own_answers = OwnAnswers(briefing.golden)

    def ask(self, question: Question) -> Answer:
        trace = Trace(question)
        asked = with_instructions(question)
        try:
            answer = self._answer(question)
        except CallFailed as failure:
            message = f"The agent {str(failure).rstrip('.')}."
            trace.add("request", input=asked, error=message, usage=Usage(cost=None))
            raise AgentUnavailable(message, trace.close(Answer())) from None
        trace.add("request", input=asked, output=answer.sql or answer.text, usage=answer.usage)
        for step in answer.steps:
            trace.add(
                step.name,
                input=step.input,
                output=step.output,
                error=step.error,
                seconds=step.seconds,
            )
        return trace.close(answer)

    def _answer(self, question: Question) -> Answer:
        content = transport.encode(self._request(question))
        reply = self._retrier.call(lambda: self._post(content, question.cancel), question.cancel)
        if reply.get("error") and not any(reply.get(key) for key in ANSWER_KEYS):
            raise CallFailed(f"reported an error: {transport.complaint(reply, self._scrub)}")
        try:
            return read_answer(reply, self._scrub)
        except NotTheProtocol as fault:
            raise CallFailed(f"sent a reply that Assay cannot use: {fault}") from None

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

    def _request(self, question: Question) -> dict[str, Any]:
        briefing = self._briefing
        withheld = self._own_answers.positions(question)
        return {
            "question": with_instructions(question),
            "history": [turn.as_json() for turn in question.history],
            "workspace": briefing.workspace,
            "version": briefing.version,
            "user": _user_json(briefing.asker) if briefing.asker else None,
            "context": {
                "prompt": briefing.prompt,
                "skills": dict(briefing.skills),
                "descriptions": dict(briefing.descriptions),
                "golden": [asset for n, asset in enumerate(self._golden) if n not in withheld],
            },
        }


def _user_json(asker: Asker) -> dict[str, Any]:
    return {"name": asker.name, "tenant": asker.tenant, "attributes": dict(asker.attributes)}


def _golden_json(asset: GoldenAsset) -> dict[str, Any]:
    chart = asset.chart.as_json() if asset.chart else None
    return {"key": asset.key, "question": asset.question, "sql": asset.sql, "chart": chart}
