import os
from argparse import Namespace

from django.core.management.base import CommandParser

from assay.agents.kinds import agent_kind
from assay.cli.command import AssayCommand, Document
from assay.cli.output import say, text
from assay.cli.reports import show_run
from assay.cli.runs import execute_here
from assay.demo.build import IN_ANOTHER_FORM, build_demo, ensure_admin, start_demo_run
from assay.ops.server import DEFAULT_PORT, Site
from evals.runs.reports import present_run


class Command(AssayCommand):
    help = "Build the workspace 'demo', run its suite, print the results and serve the screens."
    is_a_service = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", metavar="N", type=int, default=DEFAULT_PORT)
        parser.add_argument("--no-serve", action="store_true", help="stop after the results")

    def perform(self, args: Namespace) -> Document:
        self._site = None if args.no_serve else Site("127.0.0.1", args.port)
        workspace = build_demo(on_step=lambda step: say(step, stderr=True))
        run, agent = start_demo_run(workspace)
        return {
            **present_run(execute_here(run, probe=True)).as_json(),
            "agent": agent,
            "admin_password": ensure_admin(os.environ.get("ASSAY_ADMIN_PASSWORD", "")),
            "url": self._site.public_url if self._site else None,
        }

    def show(self, document: Document) -> None:
        say()
        show_run(document)
        say()
        if agent_kind(document["agent"]).replays_answers:
            for result in document["results"]:
                if result["key"] == IN_ANOTHER_FORM and result["outcome"] == "passed":
                    say(text(result["key"], "bold"), f" passed. {result['detail']}\n")
            say(
                text("These answers are recorded: no model was asked.", "bold"),
                " Some are wrong on purpose. To test a real model, set ASSAY_MODEL with "
                "OPENAI_API_KEY or OPENAI_BASE_URL, and run the demo again.",
            )
        if password := document["admin_password"]:
            say("Sign in as admin, with the password ", text(password, "bold"), " (shown once).")
        else:
            say("Sign in as admin. `assay changepassword admin` sets a new password.")
        if document["url"]:
            say(f"The screens are at {document['url']} (Ctrl-C stops them).")
        else:
            say("`assay serve` serves the screens.")

    def exit_status(self, document: Document) -> int:
        return 3 if document["counts"]["error"] or document["counts"]["pending"] else 0

    def afterwards(self, args: Namespace) -> None:
        if self._site:
            self._site.serve(with_worker=True)
