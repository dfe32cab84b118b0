"""The forms of the context's editors."""

from collections.abc import Sequence
from typing import Any

from django import forms

from assay.screens.cases.forms import AsUser
from assay.screens.context.base import SeenItems
from assay.screens.forms import Lines, LongText, Seen, SqlText
from assay.sql.row_security import Rule
from workspaces.models import Workspace


class Prose(LongText):
    """Kept as typed, so that opening and saving is no edit. Blank text removes its item."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(strip=False, **{"required": False, **arguments})

    def to_python(self, value: Any) -> str:
        text = super().to_python(value)
        return text if text.strip() else ""


class PromptForm(forms.Form):
    prompt = Prose(label="Prompt", rows=18)
    seen = SeenItems()


class SkillForm(forms.Form):
    name = forms.CharField(
        label="Name", max_length=200, help_text="Such as revenue or fiscal-year."
    )
    text = Prose(label="Instructions", rows=14, required=True)
    seen = SeenItems()


class PreviewAsForm(forms.Form):
    def __init__(self, *posted: Any, workspace: Workspace, **arguments: Any) -> None:
        super().__init__(*posted, **arguments)
        self.fields["as_user"] = AsUser(workspace, "Preview as")


class ConsoleForm(PreviewAsForm):
    sql = SqlText(label="SQL", rows=6, help_text="Ctrl-Enter runs it. Ctrl-Space offers names.")


class RuleForm(forms.Form):
    table = forms.CharField(
        label="Table",
        required=False,
        max_length=300,
        widget=forms.TextInput({"list": "tables", "placeholder": "Every table with its columns"}),
        help_text="Leave it empty to cover every table that has the columns the filter names.",
    )
    filter = SqlText(
        label="Filter",
        rows=4,
        help_text="What would follow WHERE, such as region = {{user.region}} or "
        "account_id IN ({{tenant.accounts}}).",
    )

    def rule(self) -> Rule:
        return Rule(**self.cleaned_data)


class AppliedByForm(forms.Form):
    applied_by = forms.ChoiceField(
        label="Who applies the rules",
        widget=forms.RadioSelect,
        choices=[
            ("assay", "Assay adds them to every query"),
            ("agent", "The agent filters rows itself, and a case fails if its SQL would leak"),
        ],
    )
    seen = SeenItems()


class PublicTablesForm(forms.Form):
    patterns = Lines(
        label="Public tables",
        rows=3,
        required=False,
        help_text="Every end user may read these whole. Write one a line, such as products or "
        "reference.*. Only an admin changes them, and live versions follow at once.",
    )
    seen = Seen()


class TenantForm(forms.Form):
    name = forms.CharField(label="Name", max_length=200)
    seen = Seen()


class EndUserForm(TenantForm):
    tenant = forms.ChoiceField(label="Tenant", required=False)

    def __init__(self, *posted: Any, tenants: Sequence[str], **arguments: Any) -> None:
        super().__init__(*posted, **arguments)
        field = self.fields["tenant"]
        assert isinstance(field, forms.ChoiceField)
        field.choices = [("", "None"), *((name, name) for name in tenants)]
