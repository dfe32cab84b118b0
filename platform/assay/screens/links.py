"""Addresses of screens."""

from typing import Any
from urllib.parse import urlencode

from django.urls import reverse

from workspaces.models import Workspace

VERSION_PARAMETER = "v"


def workspace_url(workspace: Workspace, route: str, *args: object, **query: Any) -> str:
    """Parameters that are None or empty are left out."""
    address = reverse(f"admin:{route}", args=[workspace.name, *args])
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{address}?{urlencode(given, doseq=True)}" if given else address
