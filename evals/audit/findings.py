"""Stores what audits find, and reads it back."""

from collections.abc import Mapping, Sequence

from django.db import transaction
from django.db.models import QuerySet

from assay import limits
from assay.cases import Case
from assay.errors import Cancelled, NotFound
from evals.audit.values import AuditFinding, AuditReport
from evals.cases.suite import UNTESTED
from evals.models import Flaw
from workspaces.context.context import digest_of
from workspaces.models import Job, Workspace

KIND = "audit"


def list_audits(workspace: Workspace) -> QuerySet[Job]:
    return workspace.jobs.filter(kind=KIND)


def finished_audits(workspace: Workspace) -> QuerySet[Job]:
    return list_audits(workspace).filter(status=Job.Status.FINISHED)


def find_audit(workspace: Workspace, job_id: int) -> Job:
    job = list_audits(workspace).filter(pk=job_id).first()
    if job is None:
        raise NotFound(f"There is no audit {job_id}.")
    return job


def report_of(job: Job) -> AuditReport | None:
    if not job.result:
        return None
    return AuditReport(**job.result, findings=list(job.flaws.values(*AuditFinding.model_fields)))


def tested_digest(case: Case) -> str:
    tested = {name: value for name, value in case.as_json().items() if name not in UNTESTED}
    return digest_of(case.key, tested)


@transaction.atomic
def store_findings(job: Job, findings: Sequence[AuditFinding], cases: Mapping[str, Case]) -> None:
    """The gravest first. Audits beyond the newest few are deleted."""
    if not Job.objects.select_for_update().filter(pk=job.pk, claims=job.claims).exists():
        raise Cancelled
    digests = {key: tested_digest(cases[key]) for key in {each.key for each in findings}}
    job.flaws.all().delete()  # Those of a worker that died just after storing them.
    Flaw.objects.bulk_create(
        Flaw(
            job=job,
            case_digest=digests[finding.key],
            question=cases[finding.key].question,
            **finding.model_dump(mode="json"),
        )
        for finding in sorted(findings, key=lambda finding: finding.kind.rank)
    )
    ended = list_audits(job.workspace).exclude(status__in=Job.OPEN).values_list("pk", flat=True)
    Job.objects.filter(pk__in=list(ended[limits.AUDITS_KEPT - 1 :])).delete()
