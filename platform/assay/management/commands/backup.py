from argparse import Namespace
from pathlib import Path

from django.core.management.base import CommandParser

from assay.cli.command import AssayCommand, Document
from assay.cli.output import say
from assay.core.formatting import counted
from assay.files.documents import check_writable
from assay.ops.backup import write_backup


class Command(AssayCommand):
    help = "Write all of Assay's data to a file. It is safe while Assay runs."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", metavar="FILE", type=Path)

    def perform(self, args: Namespace) -> Document:
        check_writable(args.file)
        return {"file": str(args.file), "rows": write_backup(args.file)}

    def show(self, document: Document) -> None:
        say(f"Wrote {counted(document['rows'], 'row')} to {document['file']}.")
        say("Loading it takes the secret key, which is not in the file. Keep that apart from it.")
