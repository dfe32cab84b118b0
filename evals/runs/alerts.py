"""Tells a workspace's people what a scheduled run found that the one before it had not."""

from assay.verdicts import Outcome
from assay.wording import counted, some_of
from evals.gate.webhook import alert
from evals.models import Run


def report_new_failures(run: Run) -> None:
    failed = run.results.filter(outcome=Outcome.FAILED)
    keys = list(dict.fromkeys(result.case_key for result in failed if not result.is_excused))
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
