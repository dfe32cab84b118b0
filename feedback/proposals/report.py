"""What a trial found, and whether that recommends the proposal."""

from collections import Counter
from enum import StrEnum

from assay.core.formatting import counted
from assay.core.values import Value
from assay.core.verdicts import Outcome, Reason
from evals.runs.stats import SIGNIFICANCE, repeated_test

BROKEN_DROP = 0.4  # In a case's pass rate: two attempts of five.
# These are the case's own fault, so they say the same whatever the context.
_FAULTY_CASE = {Reason.REFERENCE_ERROR, Reason.EMPTY_REFERENCE, Reason.UNSTABLE_REFERENCE}


class Effect(StrEnum):
    BROKEN = "broken"
    NO_VERDICT = "no_verdict"
    MEMORISED = "memorised"  # It passes in its own words only.
    FIXED = "fixed"
    UNSTABLE = "unstable"
    UNCHANGED = "unchanged"


class Side(Value):
    """A case's attempts on the draft, or on the copy with the proposal."""

    reasons: tuple[Reason, ...] = ()
    detail: str = ""  # Of the first attempt that did not pass. It can quote rows.
    sql: str = ""
    holds_luck: bool = False  # An answer that was right by luck needed review, and did not fail.

    @property
    def outcomes(self) -> list[Outcome]:
        failing = () if self.holds_luck else (Reason.RIGHT_BY_LUCK,)
        return [Outcome.FAILED if each in failing else each.outcome for each in self.reasons]

    def share(self, outcome: Outcome) -> float:
        return self.outcomes.count(outcome) / max(len(self.reasons), 1)

    @property
    def passes(self) -> list[bool]:
        return [outcome is Outcome.PASSED for outcome in self.outcomes]

    @property
    def passed(self) -> int:
        return sum(self.passes)

    @property
    def failed(self) -> int:
        return self.outcomes.count(Outcome.FAILED)

    @property
    def rate(self) -> float | None:
        """Among the attempts that had a verdict."""
        return self.passed / (self.passed + self.failed) if self.passed + self.failed else None

    @property
    def always_passes(self) -> bool:
        return bool(self.reasons) and all(self.passes)


class Rephrasing(Value):
    question: str
    outcome: Outcome


class Tried(Value):
    key: str
    question: str
    end_user: str = ""
    is_new: bool = False
    is_held_out: bool = False
    before: Side
    after: Side
    rephrasings: tuple[Rephrasing, ...] = ()

    @property
    def effect(self) -> Effect:
        before, after = self.before, self.after
        if Reason.TENANT_LEAK in set(after.reasons) - set(before.reasons):
            return Effect.BROKEN
        if after.share(Outcome.NEEDS_REVIEW) or before.share(Outcome.NEEDS_REVIEW) == 1:
            # A doubt is neither fixed nor broken, but one that takes a pass's place is a risk.
            may_be_worse = (
                after.share(Outcome.PASSED) < before.share(Outcome.PASSED)
                or after.share(Outcome.FAILED) > before.share(Outcome.FAILED)
                or after.share(Outcome.ERROR)
                or before.share(Outcome.ERROR)
            )
            return Effect.NO_VERDICT if may_be_worse else Effect.UNCHANGED
        if before.rate is None or after.rate is None:
            reasons = {*before.reasons, *after.reasons}
            is_faulty = before.rate == after.rate and reasons and reasons <= _FAULTY_CASE
            return Effect.UNCHANGED if is_faulty else Effect.NO_VERDICT
        if round(before.rate - after.rate, 6) >= BROKEN_DROP:
            return Effect.BROKEN
        if after.always_passes and 2 * before.failed > len(before.reasons):
            said = Counter(each.outcome for each in self.rephrasings)
            return Effect.MEMORISED if said[Outcome.FAILED] > said[Outcome.PASSED] else Effect.FIXED
        is_steady = before.rate == after.rate and before.rate in (0, 1)
        return Effect.UNCHANGED if is_steady else Effect.UNSTABLE


class Report(Value):
    cases: tuple[Tried, ...] = ()
    cost_before: float | None = None  # Of the agent's answers to the suite, once through.
    cost_after: float | None = None
    cut_short: str = ""  # Why it did not reach its end.
    only_adds_cases: bool = False

    def having(self, effect: str) -> list[Tried]:
        return [case for case in self.cases if case.effect == effect]

    def keys(self, effect: str) -> list[str]:
        return list(dict.fromkeys(case.key for case in self.having(effect)))

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(case.effect for case in self.cases)
        return {effect.value: found[effect] for effect in Effect}

    @property
    def p_value(self) -> float:
        # First attempts chose which cases were repeated, so they cannot also be the evidence.
        return repeated_test((_later(case.before), _later(case.after)) for case in self.cases)

    @property
    def within_noise(self) -> bool:
        return self.p_value >= SIGNIFICANCE

    @property
    def is_narrow(self) -> bool:
        """It helps none of the cases that fail in the same way and were kept from its author."""
        unseen = [case for case in self.cases if case.is_held_out and case.before.failed]
        return bool(unseen) and not any(case.effect is Effect.FIXED for case in unseen)

    @property
    def risk(self) -> str:
        """Why the suite may be the worse for it. Empty if the trial rules that out."""
        counts = self.counts
        if self.cut_short:
            return self.cut_short
        if counts[Effect.BROKEN]:
            return f"It breaks {counted(counts[Effect.BROKEN], 'case')}."
        if unknown := counts[Effect.NO_VERDICT]:
            return f"{counted(unknown, 'case')} had no verdict, so it may break something."
        return ""

    @property
    def objection(self) -> str:
        """Why it is not recommended. Empty if it is."""
        counts = self.counts
        if risk := self.risk:
            return risk
        if not counts[Effect.FIXED] and counts[Effect.MEMORISED]:
            return "It only memorises: the same questions fail in other words."
        if not counts[Effect.FIXED]:
            return "It only adds cases." if self.only_adds_cases else "It fixes nothing."
        if self.is_narrow:
            return "It is too narrow: related cases that its author never saw still fail."
        return ""

    @property
    def recommended(self) -> bool:
        return not self.objection

    @property
    def summary(self) -> str:
        if self.objection:
            return self.objection
        noise = " The difference is within noise." if self.within_noise else ""
        return f"It fixes {counted(self.counts[Effect.FIXED], 'case')} and breaks none.{noise}"

    @property
    def cautions(self) -> list[str]:
        """Reasons for a person to look, even at a recommended proposal."""
        fixed = self.having(Effect.FIXED)
        is_general = any(
            case.is_held_out or any(each.outcome is Outcome.PASSED for each in case.rephrasings)
            for case in fixed
        )
        shaky = self.having(Effect.UNSTABLE)
        found = {
            "It fixes only cases that it wrote itself.": fixed and all(c.is_new for c in fixed),
            "No rephrasing or held-out case confirms the fix.": fixed and not is_general,
            "Some of its fixes fail in other words.": fixed and self.having(Effect.MEMORISED),
            "An unstable case passed less often with it.": any(
                case.after.passed < case.before.passed for case in shaky
            ),
            "A case that it adds does not pass, and would hold back the next version.": any(
                case.is_new and not case.after.always_passes for case in self.cases
            ),
        }
        return [caution for caution, applies in found.items() if applies]


def _later(side: Side) -> list[bool]:
    return [outcome is Outcome.PASSED for outcome in side.outcomes[1:] if outcome.is_decided]
