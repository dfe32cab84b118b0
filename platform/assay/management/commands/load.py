from argparse import Namespace
from pathlib import Path

from django.core.management.base import CommandParser

from assay.cli.command import AssayCommand, Document
from assay.cli.output import say
from assay.core.formatting import counted
from assay.ops.backup import load_backup


class Command(AssayCommand):
    help = "Fill an empty database, SQLite or PostgreSQL, from a file that `assay backup` wrote."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)

    def perform(self, args: Namespace) -> Document:
        return {"rows": load_backup(args.file)}

    def show(self, document: Document) -> None:
        say(f"Loaded {counted(document['rows'], 'row')}.")
