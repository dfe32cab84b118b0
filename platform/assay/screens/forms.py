"""Form fields that several screens use."""

from typing import Any

from django import forms


class LongText(forms.CharField):
    """Text of several lines. Browsers send their breaks as CRLF, which would look like an edit."""

    def __init__(self, *, rows: int = 4, editor: str = "", **arguments: Any) -> None:
        attributes = {"rows": rows, **({"data-editor": editor} if editor else {})}
        super().__init__(widget=forms.Textarea(attributes), **arguments)

    def to_python(self, value: Any) -> str:
        return str(super().to_python(value)).replace("\r\n", "\n")


class SqlText(LongText):
    def __init__(self, *, rows: int = 8, **arguments: Any) -> None:
        super().__init__(rows=rows, editor="sql", **arguments)


class Switch(forms.BooleanField):
    def __init__(self, **arguments: Any) -> None:
        widget = forms.CheckboxInput({"role": "switch"})
        super().__init__(widget=widget, required=False, **arguments)


class Seen(forms.CharField):
    """The digest of what the person was shown, so that a later edit is not overwritten."""

    def __init__(self) -> None:
        super().__init__(widget=forms.HiddenInput, required=False)
