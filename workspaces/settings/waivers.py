"""What an admin has allowed the gate to let through. By default, nothing."""

import re
from datetime import date
from typing import Annotated, Literal

from django.utils import timezone
from pydantic import AfterValidator, ConfigDict, Field

from assay.core import limits
from assay.core.formatting import counted
from assay.core.values import Value

KEYS_LISTED = 10


def _spelt_alike(text: str) -> str:
    found = re.fullmatch(r"\s*(\d{1,4})(?:\s*(?:of|out of|/)\s*(\d{1,4}))?\s*", text.lower())
    needed, made = (int(found[1]), int(found[2] or found[1])) if found else (0, 0)
    if not 1 <= needed <= made <= limits.ATTEMPTS:
        raise ValueError(f"write it as '2 of 3', with up to {limits.ATTEMPTS} attempts")
    return f"{needed} of {made}"


Quorum = Annotated[str, AfterValidator(_spelt_alike)]
CaseKey = Annotated[str, Field(min_length=1, max_length=200)]


class Waiver(Value):
    """Lets one case run, and be shown, without blocking."""

    model_config = ConfigDict(str_strip_whitespace=True)

    kind: Literal["known_failure", "quarantined"]
    owner: str = Field(min_length=1, max_length=150)
    reason: str = Field(min_length=1, max_length=1000)
    until: date  # The last day on which it holds.

    @property
    def has_expired(self) -> bool:
        return self.until < timezone.localdate()


class Leniency(Value):
    gate: Literal["all_pass", "no_regressions"] = "all_pass"
    attempts: Quorum = "1 of 1"
    case_attempts: dict[CaseKey, Quorum] = {}
    waivers: dict[CaseKey, Waiver] = {}

    def quorum(self, key: str) -> tuple[int, int]:
        """How many attempts of this case must pass, and how many are made."""
        needed, made = self.case_attempts.get(key, self.attempts).split(" of ")
        return int(needed), int(made)

    def in_force(self) -> "Leniency":
        holding = {key: each for key, each in self.waivers.items() if not each.has_expired}
        return self.replace(waivers=holding)

    def in_words(self) -> list[str]:
        """Each way in which it is looser than "every attempt of every case passes"."""
        lines = ["Only regressions against what is live block."] * (self.gate == "no_regressions")
        if len(set(self.quorum(""))) > 1:
            lines.append(f"A case passes when {self.attempts} attempts do.")
        eased = [key for key in self.case_attempts if len(set(self.quorum(key))) > 1]
        lines += [f"{key} passes when {self.case_attempts[key]} attempts do." for key in eased]
        for kind, noun in {
            "known_failure": "known failure",
            "quarantined": "quarantined case",
        }.items():
            if keys := [key for key, each in self.waivers.items() if each.kind == kind]:
                listed = ", ".join(keys[:KEYS_LISTED]) + (", …" if keys[KEYS_LISTED:] else "")
                lines.append(f"{counted(len(keys), noun)} cannot block: {listed}.")
        return lines
