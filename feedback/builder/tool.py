"""A tool is its arguments and what it does with them. Its docstring is what the model reads."""

from typing import Any, ClassVar

from pydantic import ConfigDict

from assay.values import Value
from feedback.builder.desk import Desk


class Tool(Value):
    model_config = ConfigDict(extra="ignore", str_strip_whitespace=True)

    called: ClassVar[str]
    doing: ClassVar[str]
    records_itself: ClassVar[bool] = False  # Otherwise the person sees what the model was told.

    def use(self, desk: Desk) -> str:
        """What the model is told. Raises ToolFault."""
        raise NotImplementedError

    @classmethod
    def purpose(cls) -> str:
        return " ".join(cls.model_json_schema()["description"].split())

    @classmethod
    def declaration(cls) -> dict[str, Any]:
        schema = cls.model_json_schema()
        parameters = {
            "type": "object",
            "properties": schema["properties"],
            "required": schema.get("required", []),
        }
        function = {"name": cls.called, "description": cls.purpose(), "parameters": parameters}
        return {"type": "function", "function": function}

    @classmethod
    def signature(cls) -> str:
        fields = cls.model_fields.items()
        names = (name if field.is_required() else f"{name}?" for name, field in fields)
        return f"{cls.called}({', '.join(names)}): {cls.purpose()}"
