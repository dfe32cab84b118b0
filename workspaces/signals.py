"""How the layers above hear of what happens here, since this one may not import them."""

from django.dispatch import Signal

# Sent with `workspace`, the stored `traces`, and the `context` that answered, if Assay's own did.
traces_recorded = Signal()

# Sent with `organization`, in the transaction that changed a place on its staff or a role.
roles_changed = Signal()

# Sent with `workspace` and `by`, in the transaction that changed its connections or environments.
connections_changed = Signal()
