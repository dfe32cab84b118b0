import time
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from django.core.management.base import CommandParser

from assay.cli.command import Document, WorkspaceCommand
from assay.cli.output import say, text, warn
from assay.cli.runs import send_webhooks
from assay.cli.server import Server
from assay.core.errors import AssayError
from assay.core.formatting import counted, money
from assay.core.values import validated
from assay.schemas.reviews import ReviewOptions, ReviewReport
from feedback.reviews.services import open_review
from workspaces.accounts.access import LOCAL
from workspaces.jobs.queue import present_job
from workspaces.jobs.runner import perform_job
from workspaces.models import Job, Workspace

POLL_SECONDS = 0.5
GAPS_SHOWN = 20


class Command(WorkspaceCommand):
    help = "Group what has gone wrong since the last review into problems, and propose fixes."

    def add_own_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("--max-cost", dest="max_cost_usd", metavar="USD", type=float, help="stop at this cost")
        add("--everything", action="store_true", help="read and try again what is not new")

    def perform_in(self, workspace: Workspace, args: Namespace) -> Document:
        job, is_new = open_review(workspace, _options(args), by=LOCAL)
        if not is_new:
            warn(f"{job} is under way, so this waits for it and starts no other.")
        tell = _progress_lines()
        while job.is_open:
            perform_job(job.pk, tell)  # Returns at once while another process holds the job.
            job.refresh_from_db()
            time.sleep(POLL_SECONDS * job.is_open)
        send_webhooks(workspace)
        return _document(present_job(job).as_json())

    def perform_on(self, server: Server, args: Namespace) -> Document:
        job, tell = server.post("reviews", **_options(args).as_json()), _progress_lines()
        try:
            while job["status"] in Job.OPEN:
                tell(job["progress"] or "Waiting for a worker on the server")
                time.sleep(POLL_SECONDS)
                job = server.get("reviews", job["id"])
        except KeyboardInterrupt:
            server.post("jobs", job["id"], "stop")
            raise
        return _document(job)

    def show(self, document: Document) -> None:
        report = ReviewReport(**{name: document[name] for name in ReviewReport.model_fields})
        for rank, problem in enumerate(report.problems, 1):
            reach = counted(problem.questions, "question")
            say(text(f"{rank}. {problem.title}", "bold"), f"  ({reach})")
            cases = ", ".join(problem.cases) and f"Cases: {', '.join(problem.cases)}"
            for line in filter(None, [problem.cause, cases, problem.advice, problem.last_attempt]):
                say("   ", line)
        for problem in report.follow_ups:
            say(text(f"Follow-up of {problem.title}: ", "bold"), problem.follow_up_detail)
        for proposal in report.proposals:
            marks = [proposal.status, *["recommended"] * proposal.recommended]
            heading = text(f"Proposal {proposal.id} ({', '.join(marks)}): ", "bold")
            say(heading, f"{proposal.title}. {proposal.summary}")
        if report.findings:
            say(text("References that look wrong: ", "bold"), ", ".join(report.findings))
        if gaps := [".".join(filter(None, [gap.table, gap.column])) for gap in report.gaps]:
            say(text("Read by live traffic and by no case: ", "bold"), ", ".join(gaps[:GAPS_SHOWN]))
        for note in report.notes:
            say(text(note, "yellow"))
        say(f"Review {document['id']} read {report.read}. Cost: {money(report.cost_usd)}.")
        say(report.headline)


def _options(args: Namespace) -> ReviewOptions:
    given = {name: getattr(args, name) for name in ReviewOptions.model_fields}
    return validated(ReviewOptions, given, what="The options")


def _document(job: dict[str, Any]) -> Document:
    if job["result"] is None:
        raise AssayError(job["problem"] or f"Review {job['id']} was stopped.", code="no_verdict")
    return {"id": job["id"], **job["result"]}


def _progress_lines() -> Callable[[str], None]:
    """Says each stage once, and not each count within it."""
    said = ""

    def tell(words: str) -> None:
        nonlocal said
        if (stage := words.partition(":")[0]) != said:
            said = stage
            say(f"{stage}.", stderr=True)

    return tell
