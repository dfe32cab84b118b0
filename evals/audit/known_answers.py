"""Makes answers to a case whose right verdict is known without a model. It touches no ORM."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from random import Random
from threading import Event

from assay.cases import Case
from assay.sql.mutations import Mutant, mutants, rewrites
from assay.sql.mutations.trials import Interrupted, trials_of
from assay.sql.probe import Prober
from assay.sql.warehouse import Reader
from assay.verdicts import Reason
from evals.audit.references import reference_of
from evals.audit.values import Truth

SECONDS = 20.0
MOST_PROBES = 3
# No wrong order, which a question may leave open, and no error, which never reaches a model.
_PLAINLY_WRONG = (Reason.MISSING_ROWS, Reason.EXTRA_ROWS, Reason.DIFFERENT_VALUES)


@dataclass(frozen=True)
class KnownAnswer:
    case: Case
    truth: Truth
    sql: str
    description: str  # Follows "An answer that".


def known_answers(case: Case, reader: Reader, prober: Prober, cancel: Event) -> list[KnownAnswer]:
    """At most one of each truth, and always the same ones, so that two evaluators compare."""
    case, chance = case.but(chart=None), Random(case.key)
    found = [
        KnownAnswer(case, truth, mutant.sql, mutant.as_json()["description"])
        for truth, mutant in _wrong_ones(case, reader, prober, chance, cancel)
    ]
    if right := rewrites(case.sql, reader.catalog):
        words = "is the reference in other words"
        found.append(KnownAnswer(case, Truth.RIGHT, chance.choice(right), words))
    return found


def _wrong_ones(
    case: Case, reader: Reader, prober: Prober, chance: Random, cancel: Event
) -> Iterator[tuple[Truth, Mutant]]:
    candidates = [each for each in mutants(case.sql, reader.catalog) if not each.only_reorders]
    chance.shuffle(candidates)
    reasons = {}
    with (
        suppress(Interrupted),
        trials_of(reader, reference_of(case), SECONDS, cancel.is_set) as trials,
    ):
        for mutant in candidates:
            reasons[mutant] = trials.judge(mutant.sql).reason
    if wrong := [mutant for mutant, reason in reasons.items() if reason in _PLAINLY_WRONG]:
        yield Truth.WRONG, wrong[0]
    matching = [mutant for mutant, reason in reasons.items() if reason is Reason.MATCH]
    for mutant in matching[:MOST_PROBES]:
        if prober.probe(case.sql, mutant.sql, alternatives=case.alternatives, cancel=cancel).found:
            yield Truth.LUCKY, mutant
            return
