"""A grader's reply, in the one format that Assay asks for."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, StrictBool

Tier = Literal["very-low", "low", "medium", "high", "very-high"]
TIERS: tuple[Tier, ...] = get_args(Tier)
QualityAttribute = Annotated[dict[Tier, str], Field(min_length=1, max_length=1)]


class GraderOutputResult(BaseModel):
    """`pass` is a Python keyword, so the attribute is `pass_`; `passed` reads the same."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, validate_by_name=True, serialize_by_alias=True
    )

    pass_: StrictBool = Field(alias="pass")
    quality_score: Tier
    quality_attributes: list[QualityAttribute]

    @property
    def passed(self) -> bool:
        return self.pass_

    @property
    def reasons(self) -> list[tuple[Tier, str]]:
        """Each attribute's tier and reason, the lowest tiers first."""
        pairs = [pair for attribute in self.quality_attributes for pair in attribute.items()]
        return sorted(pairs, key=lambda pair: TIERS.index(pair[0]))


EXAMPLE_OUTPUT: dict[str, Any] = {
    "pass": True,
    "quality_score": "high",
    "quality_attributes": [
        {"very-high": "It answers exactly what was asked."},
        {"medium": "It does not say which period it covers."},
    ],
}
