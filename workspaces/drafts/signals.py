"""How the layer above hears of edits, since this one may not import it."""

from django.dispatch import Signal

# Sent with `workspace` and the new `settings`, inside the edit's transaction.
evaluator_changed = Signal()
