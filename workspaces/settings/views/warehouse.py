"""Settings: the warehouse."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse

from assay.core import limits
from assay.core.errors import AssayError
from assay.core.formatting import counted
from assay.sql.engines import kinds
from assay.sql.engines.urls import redact
from assay.web.forms import NotKept, Seen, cleaned
from workspaces.settings.connection_tests import try_warehouse
from workspaces.settings.services import WAREHOUSE, fingerprint_of, save_warehouse
from workspaces.settings.views.base import SettingsScreen


class MaskedUrl(NotKept, forms.TextInput):
    def format_value(self, value: Any) -> str:
        return redact(value or "")


class WarehouseForm(forms.Form):
    url = forms.CharField(
        label="Warehouse URL",
        required=False,
        max_length=4000,
        widget=MaskedUrl(
            {
                "placeholder": "postgresql://user:password@host:5432/database",
                "autocomplete": "off",
                "spellcheck": "false",
            }
        ),
        help_text="Its password is stored encrypted and shown as ***. "
        "If you change the address, enter the password again.",
    )
    query_timeout = forms.FloatField(
        label="Time limit of a query, in seconds", min_value=0, max_value=limits.MOST_QUERY_SECONDS
    )
    seen = Seen()


class WarehouseScreen(SettingsScreen):
    nav = "warehouse_settings"
    template = "workspaces/settings/warehouse.html"
    leads_on = True

    def warehouse_form(self) -> WarehouseForm:
        connections = self.settings.connections
        initial = {
            "url": connections.warehouse.address,
            "query_timeout": f"{connections.query_timeout:g}",
            "seen": fingerprint_of(self.settings, WAREHOUSE),
        }
        return self.form(WarehouseForm, "save", "test", initial=initial)

    def page(self) -> dict[str, Any]:
        folders = settings.ASSAY_WAREHOUSE_DIRS
        folder = folders[0] if folders else "/data"
        examples = [(kind.label, kind.example_url(folder)) for kind in kinds().values()]
        return {"form": self.warehouse_form(), "folders": folders, "examples": examples}

    def on_test(self) -> HttpResponse:
        catalog = try_warehouse(self.workspace, cleaned(self.warehouse_form())["url"], by=self.user)
        return self.render_part("workspaces/settings/connection.html", {"tables": catalog.tables})

    def on_save(self) -> HttpResponse:
        given = cleaned(self.warehouse_form())
        save_warehouse(self.workspace, **given, by=self.user)
        if not given["url"]:
            return self.saved("Saved, with no warehouse.")
        try:
            tables = try_warehouse(self.workspace, given["url"], by=self.user).tables
        except AssayError as error:
            messages.warning(self.request, f"Saved, but it cannot be used now. {error.message}")
            return self.saved("")
        return self.saved(f"Saved. The warehouse has {counted(len(tables), 'table')}.")
