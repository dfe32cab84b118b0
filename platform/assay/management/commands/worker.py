from argparse import Namespace

from django.conf import settings

from assay.cli.command import AssayCommand, Document
from assay.cli.output import say
from assay.ops.supervisor import Supervisor, until_signalled


class Command(AssayCommand):
    help = "Run a worker alone: it carries out queued runs, and those whose worker died."
    is_a_service = True

    def perform(self, args: Namespace) -> Document:
        return {"processes": settings.Q_CLUSTER["workers"]}

    def show(self, document: Document) -> None:
        say(f"The worker drives up to {document['processes']} runs at a time (Ctrl-C stops it).")

    def afterwards(self, args: Namespace) -> None:
        with Supervisor() as supervisor, until_signalled():
            supervisor.wait()
