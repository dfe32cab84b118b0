"""The bodies of OpenAI's chat and embeddings API, as compatible servers really use them."""

import re
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from assay.core.sanitize import storable
from assay.core.values import explain
from assay.http import limits
from assay.http.retries import CallFailed
from assay.llm.replies import Reply, ToolCall, as_object
from assay.llm.usage import Usage

_TOKEN_LIMIT = re.compile(r"max_(completion_|new_)?tokens|context (length|window)", re.I)
# Each optional field, and how a server names it when it refuses it.
_COMPLAINTS = {
    "max_completion_tokens": _TOKEN_LIMIT,
    "max_tokens": _TOKEN_LIMIT,
    "temperature": re.compile(r"temperature", re.I),
    "response_format": re.compile(r"response.format|json.(object|mode)", re.I),
    "tools": re.compile(r"\btools\b|tool.(choice|use|calling)|function.calling", re.I),
}


def chat_request(
    model: str,
    messages: Sequence[Mapping[str, Any]],
    tools: Sequence[Mapping[str, Any]],
    json_reply: bool,
    unsupported: Set[str],
) -> dict[str, Any]:
    limit = "max_tokens" if "max_completion_tokens" in unsupported else "max_completion_tokens"
    body = {
        "model": model,
        "messages": list(messages),
        "temperature": 0,
        limit: limits.MODEL_OUTPUT_TOKENS,
    }
    if tools:
        body["tools"] = list(tools)
    if json_reply:
        body["response_format"] = {"type": "json_object"}
    return {name: value for name, value in body.items() if name not in unsupported}


def refused_field(failure: CallFailed, body: Mapping[str, Any]) -> str | None:
    """The optional field of the request that the server complains of."""
    complaint = str(failure)
    if failure.status not in (400, 422):
        return None
    # A prompt that is too long says nothing of the tools that it counts.
    too_long = re.search(r"context (length|window)", complaint, re.I)
    for name, mention in _COMPLAINTS.items():
        if name in body and mention.search(complaint) and (mention is _TOKEN_LIMIT or not too_long):
            return name
    return None


class _Function(BaseModel):
    name: str
    arguments: Any = None


class _Call(BaseModel):
    id: str | int | None = None
    function: _Function


class _Part(BaseModel):
    type: str = "text"
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)


class _Vector(BaseModel):
    index: int = 0
    embedding: list[FiniteFloat] = Field(min_length=1)


class _Vectors(BaseModel):
    data: list[_Vector]


def read_reply(body: Mapping[str, Any], usage: Usage, scrub: Callable[[str], str]) -> Reply:
    try:
        choice = _Completion.model_validate(body).choices[0]
    except ValidationError as error:
        raise CallFailed(f"sent no chat completion: {explain(error)[0]}") from None
    content = choice.message.content or choice.message.refusal or ""
    if isinstance(content, list):
        content = "".join(part.text for part in content if part.type == "text")
    calls = [
        ToolCall(
            id=str(call.id or f"call_{number}"),
            name=storable(call.function.name),
            arguments=as_object(call.function.arguments or {}),
        )
        for number, call in enumerate(choice.message.tool_calls or ())
    ]
    return Reply(
        text=storable(scrub(content)),
        tool_calls=tuple(calls),
        usage=usage,
        truncated=choice.finish_reason in ("length", "content_filter"),
    )


def read_vectors(body: Mapping[str, Any], expected: int) -> list[list[float]]:
    try:
        vectors = _Vectors.model_validate(body).data
    except ValidationError as error:
        raise CallFailed(f"sent no embeddings: {explain(error)[0]}") from None
    if len(vectors) != expected:
        raise CallFailed(f"sent {len(vectors)} embeddings for {expected} texts")
    if len({len(vector.embedding) for vector in vectors}) > 1:
        raise CallFailed("sent embeddings of different lengths")
    return [vector.embedding for vector in sorted(vectors, key=lambda vector: vector.index)]
