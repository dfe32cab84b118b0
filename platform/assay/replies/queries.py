"""Finds the query in a reply, in one way for every kind of agent."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from assay.llm.replies import as_object, json_objects, without_thinking
from assay.sql.engines import BUILT_IN_DIALECTS

_FENCE = re.compile(
    r"(?:```+|~~~+)(?:[ \t]*+(?!select\b|with\b)([\w-]+)[ \t]*\r?\n|(sql|chart)\b)?"
    r"(.*?)(```+|~~~+|\Z)",
    re.DOTALL | re.IGNORECASE,
)
_SQL_LABEL = re.compile(rf"\w*sql|(?:{'|'.join(BUILT_IN_DIALECTS)})\d?", re.IGNORECASE)
_SQL_TAG = re.compile(r"<(/?)(?:(?:final_?)?(?:sql_?query|sql|query))>|\[(/?)SQL\]", re.IGNORECASE)
_ANSWER_TAG = re.compile(r"</?(?:answer|final|final_answer|output|response|s)>", re.IGNORECASE)
_SQL_KEY = re.compile(r"(?:final|generated)?_?(?:sql_?query|sql|query|statement)", re.IGNORECASE)
_TEXT_KEYS = ("text", "answer", "explanation", "summary", "message")
_CTE = r"""\s+(?i:recursive\s+)?[\w"]+\s*(?:\([^()]{0,500}\)\s*)?(?i:as)\b[\w\s]{0,20}\("""
_QUERY = re.compile(rf"(?:\s|--[^\n]*+|/\*.*?\*/|\()*+(?:select\b|with{_CTE})", re.I | re.DOTALL)
# "Select a region from the list" is prose, so letter case and punctuation decide.
_QUERY_IN_PROSE = re.compile(
    rf"^[ \t]*+(?:SELECT\s|select\s(?!(?:an?|the|one|any|which|your) (?!from )[a-z]+ )"
    rf"|Select\s[^\n]{{0,2000}};|(?i:with){_CTE})"
    rf"|(?<=[:`])[ ]?(?:SELECT\s(?!`)|select\s(?=[^\n(*_]{{0,200}}+[(*_][^\n]{{0,300}}\sfrom\s))"
    rf"|\bWITH{_CTE}|\bSELECT\s(?=[^\n]{{1,500}}\sFROM\s)",
    re.MULTILINE,
)
_OTHER_STATEMENT = re.compile(
    r"\s*(?:[A-Z]{4,}\s+[A-Z]{2,}\s|(?i:explain|create|insert|delete|update)\s)"
)
_CLAUSE = "Select|From|Where|Group|Order|Having|Limit|Join|Left|Inner|On|And|Or|Union"
_OPERATOR = "as|on|like|ilike|in|not|between|asc|desc|from|is null|is not null"
_INSIDE = r"""(?P<inside>'[^']*'|"[^"]*"|--[^\n]*|/\*(?s:.*?)(?:\*/|\Z))"""
# Such as "SQLResult:" or "**Answer:**". Two colons are a cast, and `a:b` is a path into JSON.
_LABEL = (
    r"\n[ \t]*+(?:[*#]+ ?)?[A-Z][A-Za-z]*+(?: [A-Za-z]+){0,2}\**:\**(?=\s|\Z)"
    r"|\s(?:SQL ?Result|Answer|Explanation):(?!:)|\n?```|\n#+ [A-Z][a-z]+\n"
)
_NEW_SENTENCE = rf"\n(?=(?!(?:{_CLAUSE})\b)(?:[A-Z][a-z']+|I)[,:]?[ ](?!(?i:{_OPERATOR})\b)[a-z\d])"
_END_IN_PROSE = re.compile(rf"{_INSIDE}|;|(?={_LABEL})|{_NEW_SENTENCE}|(?<!\d)\.(?=\s|\Z)")
_END_IN_FIELD = re.compile(
    rf"{_INSIDE}|(?={_LABEL})|(?:(?<=;)\s+|\n\n)(?=(?:This|The|It|Here|Note|I) [a-z]+ [a-z]+ )"
)
_ESCAPE = re.compile(rf"{_INSIDE}|\\([_*<>()\[\]|=+.!-])")
_SET_ASIDE = re.compile(
    r"\b(?:if you|alternatively|optionally|you (?:can|could) also|to (?:verify|double.check)"
    r"|(?:first|earlier|initial|previous|original) (?:attempt|draft|try|version)|draft"
    r"|(?:first|initially|originally) (?:tried|wrote)|(?:do not|don't) use)\b",
    re.IGNORECASE,
)
_FINAL = re.compile(r"\b(?:final|correct(?:ed)?|fixed|revised|instead|actually)\b", re.IGNORECASE)
_QUOTES = {'"': '"', "'": "'", "`": "`", "\u201c": "\u201d"}
MOST_QUERIES_IN_PROSE = 50


@dataclass(frozen=True, slots=True, kw_only=True)
class PlainReply:
    text: str
    sql: str = ""
    is_fenced: bool = False  # In a closed block, so it was meant as a query, and is complete.
    chart: Any = None


def read_plain(reply: str) -> PlainReply:
    """The final query of a reply that is only text, and the words around it."""
    reply = _unquoted(_ANSWER_TAG.sub("", without_thinking(reply)).strip())
    reply = _SQL_TAG.sub(lambda tag: "\n```" if tag[1] or tag[2] else "```sql\n", reply)
    queries, charts, prose, position = [], [], [], 0
    for fence in _FENCE.finditer(reply):
        label, body = (fence[1] or fence[2] or "").lower(), fence[3].strip()
        config, lead_in = as_object(body), reply[position : fence.start()]
        if label == "chart" or (config and {"type", "x", "y"} <= config.keys()):
            charts.append(config or body)
        elif body and (_SQL_LABEL.fullmatch(label) or _QUERY.match(body)):
            queries.append((lead_in, PlainReply(text="", sql=body, is_fenced=bool(fence[4]))))
        else:
            continue
        prose.append(lead_in)
        position = fence.end()
    rest, chart = reply[position:], charts[-1] if charts else None
    text = _paragraphs(*prose, rest)
    if not queries:
        return replace(_in_json(text) or _in_prose(text), chart=chart)
    later = _in_prose(rest)
    remark = rest.partition(later.sql[:6] or "\n")[0]
    if "FROM" in later.sql and _FINAL.search(remark) and not _SET_ASIDE.search(remark):
        return replace(later, text=_paragraphs(*prose, later.text), chart=chart)
    # Models also put a query's output, or a remark on it, in a block marked sql.
    final = _final([each for each in queries if _QUERY.match(each[1].sql)] or queries)
    return replace(final, text=text, sql=_alone(final.sql), chart=chart)


def unwrapped_query(field: str) -> str:
    """The query in a field that should hold only SQL. What holds none is left to the guard."""
    if _QUERY.match(field) and not re.search(r"\n</\w+>\s+\S", field):  # Unless it is reasoning.
        return _alone(field)
    if re.match(
        r"\s*(?:[A-Z]{4,}\s+[A-Z]{2,}\s|(?i:explain|create|insert|delete|update)\s)", field
    ):
        return field.strip()  # Another statement, which may have a SELECT inside it.
    return read_plain(field).sql or without_thinking(field)


def _alone(sql: str) -> str:
    """Without what follows it, such as its result, and without Markdown's escapes."""
    end = next((mark for mark in _END_IN_FIELD.finditer(sql) if not mark["inside"]), None)
    if end:
        rest, sql = sql[end.start() :], sql[: end.start()]
        later = _QUERY_IN_PROSE.search(rest)
        if later and _FINAL.search(rest[: later.start()]):
            sql = _in_prose(rest.replace("```", "\n;")).sql or sql
    return _unescaped(sql).strip()


def _unescaped(sql: str) -> str:
    return _ESCAPE.sub(lambda found: found["inside"] or found[2], sql)


def _final(queries: list[tuple[str, PlainReply]]) -> PlainReply:
    """The last one that its lead-in does not call a draft or an extra."""

    def is_set_aside(lead_in: str) -> bool:
        sentence = re.split(r"[.!?]\s|\n", lead_in.strip()[-300:])[-1]
        is_optional = sentence.lower().startswith("if you")
        return is_optional or bool(_SET_ASIDE.search(sentence) and not _FINAL.search(sentence))

    kept = [query for lead_in, query in queries if not is_set_aside(lead_in)]
    return kept[-1] if kept else queries[-1][1]


def _unquoted(text: str) -> str:
    if len(text) < 2 or _QUOTES.get(text[0]) != text[-1] or not _QUERY.match(text[1:]):
        return text
    with suppress(ValueError):
        return f"```sql\n{json.loads(text, strict=False)}\n```"
    return f"```sql\n{text[1:-1]}\n```"


def _in_json(text: str) -> PlainReply | None:
    for item in reversed(json_objects(text)):
        if sql := _sql_within(item):
            said = next((item[key] for key in _TEXT_KEYS if isinstance(item.get(key), str)), "")
            around = _paragraphs(text[: text.find("{")], said, text[text.rfind("}") + 1 :])
            return PlainReply(text=_FENCE.sub(r"\3", around).strip(), sql=sql, is_fenced=True)
    return None


def _sql_within(item: dict[str, Any], depth: int = 3) -> str:
    for key, value in reversed(item.items()):
        if isinstance(value, str) and _SQL_KEY.fullmatch(key):
            fence = _FENCE.search(value)
            if _QUERY.match(sql := fence[3] if fence else value):
                return _alone(sql)
    inner = (as_object(value) for value in reversed(item.values()) if depth)
    return next(filter(None, (_sql_within(each, depth - 1) for each in inner if each)), "")


def _in_prose(text: str) -> PlainReply:
    queries: list[tuple[str, PlainReply]] = []
    rest = text
    while len(queries) < MOST_QUERIES_IN_PROSE and (found := _QUERY_IN_PROSE.search(rest)):
        before, rest = rest[: found.start()], rest[found.start() :]
        if (closing := _QUOTES.get(before[-1:])) and closing in rest:
            line = rest if closing == "`" else rest.partition("\n\n")[0]
            sql = line.partition("`")[0] if closing == "`" else line.rpartition(closing)[0]
            before, rest = before[:-1], rest[len(sql) + 1 :]
        else:
            end = next((mark for mark in _END_IN_PROSE.finditer(rest) if not mark["inside"]), None)
            sql, rest = (rest[: end.end()], rest[end.end() :]) if end else (rest, "")
        sql = _unescaped(sql).strip().removesuffix(".")
        queries.append((before, PlainReply(text="", sql=sql)))
    if not queries:
        return PlainReply(text=text)
    # What follows a query often quotes a part of it.
    first = queries[0][1].sql
    whole = [(lead_in, q) for lead_in, q in queries[1:] if "from" in q.sql.lower()]
    whole = [(lead_in, q) for lead_in, q in whole if q.sql not in first or _FINAL.search(lead_in)]
    around = _paragraphs(*(lead_in for lead_in, _ in queries), rest)
    return replace(_final([queries[0], *whole]), text=around)


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(part.strip() for part in parts if part.strip())
