"""What a piece of work may spend on models, and what it has."""

from dataclasses import dataclass

from assay.core.errors import InvalidInput
from assay.llm.client import Model
from assay.llm.usage import Usage


@dataclass
class Purse:
    dollars: float | None = None
    spent: float = 0.0
    uncounted: int = 0  # Calls whose cost is unknown.

    def add(self, usage: Usage) -> None:
        if usage.cost is None:
            self.uncounted += 1
        else:
            self.spent += float(usage.cost)

    @property
    def is_empty(self) -> bool:
        return self.dollars is not None and self.spent >= self.dollars

    @property
    def cost_usd(self) -> float | None:
        return None if self.uncounted else self.spent

    def copy(self) -> "Purse":
        return Purse(self.dollars, self.spent, self.uncounted)

    def since(self, earlier: "Purse") -> float | None:
        """What was spent after that copy was made. None where a price was unknown."""
        return None if self.uncounted > earlier.uncounted else self.spent - earlier.spent

    def check_can_count(self, model: Model) -> None:
        if self.dollars is not None and not model.has_price:
            raise InvalidInput(
                f"A cost cap needs the price of '{model.name}', which is unknown. "
                "Give it under 'prices' in the workspace.",
                code="unknown_price",
            )
