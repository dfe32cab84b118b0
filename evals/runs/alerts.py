"""Tells a workspace's people what a scheduled run found that the one before it had not."""

from typing import NamedTuple

from assay.verdicts import Outcome
from assay.wording import counted, some_of
from evals.evaluator.verdict import may_leak
from evals.gate.webhook import alert
from evals.models import Run


class _Failure(NamedTuple):
    key: str
    user: str
    may_leak: bool


def _blocking(run: Run) -> list[_Failure]:
    return [
        _Failure(each.case_key, each.end_user, may_leak(each.reason, each.marks))
        for each in run.results.filter(outcome=Outcome.FAILED)
        if not each.is_excused
    ]


def report_new_failures(run: Run) -> None:
    told = set(_blocking(run.baseline)) if run.baseline else set()
    new = [each for each in _blocking(run) if each not in told or each.may_leak]
    keys = list(dict.fromkeys(each.key for each in new))
    news = [f"{counted(len(keys), 'case')} started to fail: {some_of(keys)}."] * bool(keys)
    if run.error > run.excused_errors and not (run.baseline and run.baseline.error):
        news.append(f"{counted(run.error, 'case')} ended without a verdict.")
    if run.row_security_problems:
        news.append("The row-security check failed.")
    if news:
        assert run.version
        alert(
            run.workspace,
            f"Scheduled run {run.pk} of {run.version} in {run.environment}. {' '.join(news)}",
            event="schedule",
            status=run.outcome.value,
            version=run.version.number,
            environment=str(run.environment),
            run=run.pk,
            cases=keys,
        )
