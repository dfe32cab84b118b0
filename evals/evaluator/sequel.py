"""What is still worth finding out about a verdict, and what a probe does to one."""

from dataclasses import replace

from assay.cases import Case
from assay.verdicts import Outcome, Reason
from evals.evaluator.verdict import Mark, Probed, Sequel, Verdict

_EXPLAINABLE = (
    Reason.MISSING_ROWS,
    Reason.EXTRA_ROWS,
    Reason.DIFFERENT_VALUES,
    Reason.MISSING_COLUMNS,
    Reason.WRONG_ORDER,
)


def sequel_to(verdict: Verdict, case: Case, answer_sql: str) -> Sequel:
    """It goes by the comparison. A leak has none, so its query is never run again."""
    compared = verdict.evidence["reason"] if verdict.evidence else None
    if verdict.outcome is Outcome.FAILED and compared in _EXPLAINABLE:
        return Sequel.EXPLANATION
    if verdict.outcome is Outcome.PASSED and compared == Reason.MATCH:
        is_own_query = _bare(answer_sql) in map(_bare, case.references)
        return Sequel.NOTHING if is_own_query else Sequel.PROBE
    return Sequel.NOTHING


def failing_a_find(passed: Verdict, probed: Probed) -> Verdict:
    """The verdict where the workspace has made a find a failure."""
    verdict = replace(passed, probe=probed, awaits=Sequel.NOTHING)
    outcome, summary = probed.content["outcome"], probed.content["summary"]
    if outcome == "found":
        return replace(verdict, reason=Reason.RIGHT_BY_LUCK, detail=summary)
    if probed.is_cut_short:
        detail = f"The results match, but the probe did not finish. {summary}"
        return replace(verdict, reason=Reason.EVALUATOR_COULD_NOT_RUN, detail=detail)
    if outcome == "could_not_run":
        return replace(verdict, marks=[*verdict.marks, Mark.NOT_PROBED])
    return verdict


def _bare(sql: str) -> str:
    return sql.strip().removesuffix(";").rstrip()
