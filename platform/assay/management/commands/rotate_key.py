from argparse import Namespace

from assay.cli.command import AssayCommand, Document
from assay.cli.output import say
from assay.core.formatting import counted
from assay.ops.key_rotation import rotate_key


class Command(AssayCommand):
    help = "Encrypt the stored secrets under a new key. Stop every server and worker first."

    def perform(self, args: Namespace) -> Document:
        return {"secrets": rotate_key()}

    def show(self, document: Document) -> None:
        say(f"Encrypted {counted(document['secrets'], 'secret')} under the new key.")
        say("Everyone must log in again. Earlier backups still need the old key.")
