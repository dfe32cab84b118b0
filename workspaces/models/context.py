"""A context is stored as immutable items, which the draft and every snapshot share."""

from django.db import models

from workspaces.models.workspaces import Workspace


class Item(models.Model):
    """One piece of a context, such as "prompt", "skill:revenue" or "case:revenue-2025"."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    name = models.CharField(max_length=400)
    content = models.JSONField()
    digest = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint("workspace", "digest", name="one_copy_of_an_item")]

    def __str__(self) -> str:
        return self.name


class DraftItem(models.Model):
    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="draft_items")
    name = models.CharField(max_length=400)
    item = models.ForeignKey(Item, models.RESTRICT, related_name="+")
    position = models.PositiveIntegerField()
    edited_by = models.CharField(max_length=150)
    edited_at = models.DateTimeField()

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint("workspace", "name", name="one_item_of_a_name")]

    def __str__(self) -> str:
        return self.name


class Snapshot(models.Model):
    """A frozen context."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64)
    contents = models.CharField(max_length=64, default="")  # A digest that ignores their order.
    item_ids = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint("workspace", "digest", name="one_snapshot_copy")]

    def __str__(self) -> str:
        return self.digest[:12]
