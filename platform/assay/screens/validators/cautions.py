"""Says where a valid validator would check less than its author expects."""

from jsonschema import Draft202012Validator

from assay.agents.validation import BUILTIN_STEPS, ExitValidator


def caution_about(validator: ExitValidator, *, agent_kind: str) -> str:
    schema = validator.json_schema
    if schema is not None and not schema.keys() & Draft202012Validator.VALIDATORS.keys():
        return "The schema has no keyword that checks anything, so every output passes."
    if agent_kind == "builtin" and validator.step not in BUILTIN_STEPS:
        return f"The built-in agent is checked only at {', '.join(BUILTIN_STEPS)}."
    if agent_kind != "builtin" and validator.blocking:
        return "It holds nothing back unless your agent calls the API's validate route."
    return ""
