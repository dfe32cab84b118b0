from argparse import Namespace

from django.core.management.base import CommandParser

from assay.cli.command import AssayCommand, Document
from assay.cli.output import say
from assay.ops.server import DEFAULT_PORT, Site
from workspaces.accounts.passwords import needs_first_account, setup_key


class Command(AssayCommand):
    help = "Serve the screens, with a worker."
    is_a_service = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", metavar="H", default="127.0.0.1")
        parser.add_argument("--port", metavar="N", type=int, default=DEFAULT_PORT)
        parser.add_argument("--no-worker", action="store_true", help="leave runs to `assay worker`")

    def perform(self, args: Namespace) -> Document:
        self._site = Site(args.host, args.port)
        url = self._site.public_url
        setup_url = f"{url}setup/?key={setup_key()}" if needs_first_account() else None
        return {"url": self._site.url, "public_url": url, "setup_url": setup_url}

    def show(self, document: Document) -> None:
        say(f"Assay is at {document['public_url']} (Ctrl-C stops it).")
        if document["url"] != document["public_url"]:
            say(f"It listens at {document['url'].removesuffix('/admin/')}.")
        if document["setup_url"]:
            say(f"No one can log in yet. Make the first account at {document['setup_url']}")

    def afterwards(self, args: Namespace) -> None:
        self._site.serve(with_worker=not args.no_worker)
