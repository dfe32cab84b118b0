"""What model calls consumed."""

from dataclasses import dataclass
from decimal import Decimal

from pydantic import Field

from assay.core.values import Value


class Price(Value):
    """US dollars for a million tokens."""

    input: Decimal = Field(ge=0)
    output: Decimal = Field(ge=0)
    cached_input: Decimal | None = Field(default=None, ge=0)


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    input_tokens: int = 0  # Includes the cached ones.
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: Decimal | None = Decimal(0)  # None where a price or a token count is unknown.

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost=None if self.cost is None or other.cost is None else self.cost + other.cost,
        )
