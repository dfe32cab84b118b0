"""How far a model's verdicts agree with people's."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Agreement:
    true_passes: int
    false_passes: int  # It passed, and a person would not have.
    false_failures: int
    true_failures: int

    @classmethod
    def of(cls, pairs: Iterable[tuple[bool, bool]]) -> "Agreement":
        """Each pair is whether it passed, and whether a person would pass it."""
        counts = Counter(pairs)
        return cls(
            true_passes=counts[True, True],
            false_passes=counts[True, False],
            false_failures=counts[False, True],
            true_failures=counts[False, False],
        )

    @property
    def size(self) -> int:
        return self.true_passes + self.false_passes + self.false_failures + self.true_failures

    @property
    def share(self) -> float | None:
        return (self.true_passes + self.true_failures) / self.size if self.size else None

    @property
    def kappa(self) -> float | None:
        """Cohen's kappa. None where both sides gave one verdict throughout, as chance would."""
        if self.share is None:
            return None
        passed = (self.true_passes + self.false_passes) / self.size
        approved = (self.true_passes + self.false_failures) / self.size
        by_chance = passed * approved + (1 - passed) * (1 - approved)
        return (self.share - by_chance) / (1 - by_chance) if by_chance < 1 else None

    def as_json(self) -> dict[str, Any]:
        return {**asdict(self), "size": self.size, "share": self.share, "kappa": self.kappa}
