"""What comparing two results finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from assay.core.verdicts import Form, Reason


@dataclass(frozen=True, slots=True, kw_only=True)
class Difference:
    reason: Reason
    finding: str  # One sentence that holds no cell value.
    example: str = ""  # A clause that shows a differing value.
    column_map: Mapping[int, int] = field(default_factory=dict)
    missing: Sequence[int] = ()  # Positions of the reference's rows that the answer lacks.
    extra: Sequence[int] = ()  # Positions of the answer's rows that the reference lacks.
    forms: tuple[Form, ...] = ()  # Those that were accepted.
    open_forms: tuple[Form, ...] = ()  # Those that need review. The first is the reason.
    forbidden_forms: tuple[Form, ...] = ()

    @property
    def match(self) -> bool:
        return self.reason is Reason.MATCH

    @property
    def detail(self) -> str:
        return (
            f"{self.finding.removesuffix('.')}: {self.example}." if self.example else self.finding
        )


def matched(column_map: Mapping[int, int]) -> Difference:
    return Difference(reason=Reason.MATCH, finding="The results match.", column_map=column_map)
