"""A model on any OpenAI-compatible endpoint."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from threading import Event, Lock
from typing import TYPE_CHECKING, Any

from assay.core.errors import Unavailable
from assay.http import limits
from assay.http.retries import CallFailed, Retrier
from assay.http.secrets import Scrubber
from assay.llm import prices, wire
from assay.llm.endpoint import Endpoint
from assay.llm.replies import Embeddings, Reply, ToolCall
from assay.llm.usage import Price, Usage

if TYPE_CHECKING:
    from assay.llm.provider import Provider

__all__ = ["Embeddings", "Endpoint", "Model", "ModelUnavailable", "Reply", "ToolCall"]

# Local servers take any word as a key, such as "test", and a reply may well hold that word.
SHORTEST_REAL_KEY = 12


class ModelUnavailable(Unavailable):
    """No usable reply came. The message holds no secret."""

    code = "model_unavailable"


@dataclass
class _Learned:
    """What this process knows of one model on one endpoint."""

    retrier: Retrier = field(default_factory=Retrier)
    unsupported: frozenset[str] = frozenset()


_sharing = Lock()  # lru_cache alone lets two threads each build their own.


@lru_cache(maxsize=256)
def _learned(endpoint: Endpoint, name: str) -> _Learned:
    return _Learned()


@lru_cache(maxsize=256)
def _provider(endpoint: Endpoint) -> "Provider":
    from assay.llm.provider import Provider

    return Provider(endpoint)


class Model:
    """Safe to call from many threads. Models of one endpoint share one openai client."""

    def __init__(self, endpoint: Endpoint, name: str, *, price: Price | None = None) -> None:
        self.name = name
        self._endpoint = endpoint
        self._price = price
        key = endpoint.api_key.strip()
        self._scrub_reply = Scrubber([key] if len(key) >= SHORTEST_REAL_KEY else [])
        with _sharing:
            self._learned = _learned(endpoint, name)

    @property
    def has_price(self) -> bool:
        return self._tariff() is not None

    def price_of(self, tokens: Usage) -> Decimal | None:
        return tariff(tokens) if (tariff := self._tariff()) else None

    def chat(
        self,
        messages: Sequence[Mapping[str, Any]],
        *,
        tools: Sequence[Mapping[str, Any]] = (),
        json_reply: bool = False,
        cancel: Event | None = None,
    ) -> Reply:
        """`tools` and `json_reply` are left out for a server that refuses them."""
        unsupported = self._learned.unsupported
        while True:
            request = wire.chat_request(self.name, messages, tools, json_reply, unsupported)
            try:
                body = self._post("/chat/completions", request, cancel)
                usage = prices.priced(prices.reported_tokens(body.get("usage")), self._tariff())
                reply = wire.read_reply(body, usage, self._scrub_reply)
            except CallFailed as failure:
                if not (refused := wire.refused_field(failure, request)):
                    raise self._unavailable(failure) from None
                unsupported |= {refused}
            else:
                # Only a success shows that those fields were the trouble.
                self._learned.unsupported |= unsupported
                return reply

    def embed(self, texts: Sequence[str], *, cancel: Event | None = None) -> Embeddings:
        vectors: list[list[float]] = []
        usage = Usage()
        for start in range(0, len(texts), limits.EMBEDDING_BATCH):
            batch = texts[start : start + limits.EMBEDDING_BATCH]
            inputs = [text[: limits.EMBEDDING_CHARACTERS] or " " for text in batch]
            try:
                body = self._post("/embeddings", {"model": self.name, "input": inputs}, cancel)
                vectors += wire.read_vectors(body, len(batch))
            except CallFailed as failure:
                raise self._unavailable(failure) from None
            tokens = prices.reported_tokens(body.get("usage"), has_output=False)
            usage += prices.priced(tokens, self._tariff())
        return Embeddings(vectors, usage)

    def _post(self, path: str, body: dict[str, Any], cancel: Event | None) -> dict[str, Any]:
        stop = cancel or Event()
        with _sharing:
            provider = _provider(self._endpoint)
        return self._learned.retrier.call(lambda: provider.post(path, body, stop), stop)

    def _tariff(self) -> prices.Tariff | None:
        if self._price:
            return prices.own_tariff(self._price)
        return prices.listed_tariff(self.name, self._endpoint.address)

    def _unavailable(self, failure: CallFailed) -> ModelUnavailable:
        return ModelUnavailable(f"The model {self.name} {str(failure).rstrip('.')}.")
