"""Says where a valid validator would not work as its author expects."""

from jsonschema import Draft202012Validator

from assay.agents.validation import BUILTIN_STEPS, ExitValidator


def caution_about(validator: ExitValidator, *, agent_kind: str) -> str:
    schema = validator.json_schema
    if schema is not None and not schema.keys() & Draft202012Validator.VALIDATORS.keys():
        return "The schema has no keyword that checks anything, so every output passes."
    if agent_kind == "builtin" and validator.step not in BUILTIN_STEPS:
        result = "gives no answer" if validator.blocking else "is never graded by this"
        return f"The built-in agent is checked only at {', '.join(BUILTIN_STEPS)}, so it {result}."
    if validator.blocking and validator.step not in BUILTIN_STEPS:
        return "No answer is given unless your agent's reply lists this step, with its output."
    return ""
