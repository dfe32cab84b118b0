from argparse import BooleanOptionalAction, Namespace
from pathlib import Path

from django.core.management.base import CommandParser

from assay.cli.command import AssayCommand, Document
from assay.cli.findings import counterexample_lines
from assay.cli.output import say, state, table
from assay.core.errors import InvalidInput
from assay.core.formatting import counted
from assay.core.verdicts import Outcome
from assay.sql.engines.urls import anchored
from evals.evaluator.pairs import Pair, compare_pair, compare_pairs_file, prober_for
from workspaces.runtime.warehouses import open_warehouse

EXIT_STATUS = {Outcome.PASSED: 0, Outcome.FAILED: 1, Outcome.ERROR: 3, Outcome.NEEDS_REVIEW: 3}


class Command(AssayCommand):
    help = "Compare two queries on a warehouse, or each pair in a JSON Lines file."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("reference", metavar="REFERENCE", nargs="?")
        add("answer", metavar="ANSWER", nargs="?")
        add("--warehouse", metavar="URL")
        add("--question", default="", help="tells which order, unit or rounding counts")
        add("--pairs", metavar="FILE", type=Path)
        add("--warehouses", metavar="DIR", type=Path, help="holds NAME.sqlite or NAME.duckdb")
        add("--probe", action=BooleanOptionalAction, default=True, help="look for lucky matches")

    def perform(self, args: Namespace) -> Document:
        one = [args.warehouse, args.reference, args.answer]
        many = [args.pairs, args.warehouses]
        if all(many) and not any(one):
            return compare_pairs_file(args.pairs, args.warehouses, probe=args.probe)
        if None in one or any(many):
            raise InvalidInput(
                "Give --warehouse URL REFERENCE ANSWER, or --pairs FILE --warehouses DIR.",
                code="usage",
            )
        pair = Pair(question=args.question, reference_sql=args.reference, answer_sql=args.answer)
        with open_warehouse(anchored(args.warehouse, Path.cwd())) as warehouse:
            reader = warehouse.reader()
            return compare_pair(pair, reader, prober_for(reader) if args.probe else None)

    def show(self, document: Document) -> None:
        if isinstance(document, dict):
            say(state(document["outcome"]), f"  {document['reason']}: {document['detail']}")
            if document["probe"] and document["probe"]["summary"] != document["detail"]:
                say(document["probe"]["summary"])
            if document["counterexample"]:
                for line in counterexample_lines(document["counterexample"]):
                    say("  ", line)
            return
        rows = ([p["id"], state(p["outcome"]), p["reason"], _detail(p)] for p in document)
        table(["Pair", "Outcome", "Reason", "Detail"], rows)
        matches = sum(pair["match"] is True for pair in document)
        say(f"{matches:,} of {counted(len(document), 'pair')} match.")
        if held := sum(pair["outcome"] == Outcome.NEEDS_REVIEW for pair in document):
            say(f"{counted(held, 'pair')} in need of review.")
        if any(pair["probe"] for pair in document):
            finds = sum(bool(pair["counterexample"]) for pair in document)
            say(f"The probe found a counterexample for {finds:,} of those.")

    def exit_status(self, document: Document) -> int:
        return 0 if isinstance(document, list) else EXIT_STATUS[document["outcome"]]


def _detail(pair: Document) -> str:
    return str(pair["probe"]["summary"] if pair["probe"] else pair["detail"])
