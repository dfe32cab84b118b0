"""How much of a pass rate, or of a difference between two, could be chance."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import comb, sqrt
from statistics import NormalDist

SIGNIFICANCE = 0.05


def pass_rate_interval(passed: int, total: int, confidence: float = 0.95) -> tuple[float, float]:
    """Wilson's interval, which stays honest for few cases and for rates near 0 or 1."""
    if not 0 <= passed <= total:
        raise ValueError(f"{passed} of {total} is no pass rate")
    if not total:
        return 0.0, 1.0
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    centre = (passed + z * z / 2) / (total + z * z)
    reach = z * sqrt(passed * (total - passed) / total + z * z / 4) / (total + z * z)
    return centre - reach if passed else 0.0, centre + reach if passed < total else 1.0


@dataclass(frozen=True)
class PairedTest:
    gained: int
    lost: int
    p_value: float

    @property
    def within_noise(self) -> bool:
        return self.p_value >= SIGNIFICANCE


def paired_test(before: Iterable[bool], after: Iterable[bool]) -> PairedTest:
    """McNemar's exact test, two-sided, on one outcome of each case on each side."""
    changed = [now for then, now in zip(before, after, strict=True) if then != now]
    gained = sum(changed)
    lost = len(changed) - gained
    tail = sum(comb(len(changed), count) for count in range(min(gained, lost) + 1))
    return PairedTest(gained, lost, min(1.0, 2 * tail / (1 << len(changed))))


def repeated_test(cases: Iterable[tuple[Sequence[bool], Sequence[bool]]]) -> float:
    """The two-sided p-value for cases that were each attempted several times, before and after.

    It is exact: if the sides are alike, each case's passes fall on either side at random.
    """
    chances, observed = {0: 1.0}, 0
    for before, after in cases:
        passes, attempts = sum(before) + sum(after), len(before) + len(after)
        if passes in (0, attempts):
            continue
        observed += sum(after)
        summed: dict[int, float] = defaultdict(float)
        for own in range(min(passes, len(after)) + 1):
            ways = comb(len(after), own) * comb(len(before), passes - own)
            share = ways / comb(attempts, passes)
            for others, chance in chances.items() if ways else ():
                summed[others + own] += chance * share
        chances = summed
    at_most = sum(chance for count, chance in chances.items() if count <= observed)
    at_least = sum(chance for count, chance in chances.items() if count >= observed)
    return min(1.0, 2 * min(at_most, at_least))
