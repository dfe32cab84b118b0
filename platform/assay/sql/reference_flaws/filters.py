"""Flaws in a reference's conditions: values that are not held, NULL, LIKE and NOT IN."""

import re
import unicodedata
from collections.abc import Iterator

from sqlglot import exp

from assay.sql.edits import Edit
from assay.sql.mutations import clauses, keys, trees
from assay.sql.reference_flaws.flaw import Flaw, Mend, Suspect
from assay.sql.reference_flaws.reference_query import ReferenceQuery, replacing

VALUES_READ = 5_000
SHORTEST_MISSPELT_WORD = 5  # A shorter one is a letter away from another real word by chance.
_EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.Is)
_PATTERNS = (exp.Like, exp.ILike)


def misspelt_value(query: ReferenceQuery, literal: exp.Expr) -> Iterator[Suspect]:
    """A literal that the column holds only in another case or spelling."""
    if not literal.is_string or not any(map(str.isalpha, literal.name)) or "{{" in literal.name:
        return
    test, operand = _tested(literal)
    if not operand or not (source := _source_of(query, operand)):
        return
    column, text = query.written(operand), query.string(literal.name)
    operator = test.key.upper() if isinstance(test, _PATTERNS) else "="
    if _holds(query, operand, f"{source} WHERE {column} {operator} {text}"):
        return
    folded = f"LOWER({column})" if operator != "=" else f"LOWER(TRIM({column}))"
    lowered = query.string(
        literal.name.lower() if operator != "=" else literal.name.lower().strip()
    )
    values = f"SELECT DISTINCT {column} {source} WHERE"
    held = _texts(query, operand, f"{values} {folded} {operator} {lowered}")
    differs_in_case = bool(held)
    if not held and operator == "=":
        held = _respellings(literal.name, _texts(query, operand, f"{values} {column} IS NOT NULL"))
    written = {each.name for each in query.tree.find_all(exp.Literal)}
    if not held or written.issuperset(held):  # Its author has listed every spelling.
        return
    may_quote = query.may_quote(query.in_scope(operand, f"SELECT {column} {source}"))
    is_exact = len(held) == 1 and operator == "=" and (may_quote or not differs_in_case)
    spelt = query.string(held[0]) if is_exact else ""
    if spelt:
        mend, advice = [replacing(literal, spelt)], "Write the value as the column holds it."
    else:
        others = [each for each in test.expressions if each.is_string and each is not literal]
        mend = [replacing(operand, folded), replacing(literal, lowered)]
        mend += [replacing(each, query.string(each.name.lower().strip())) for each in others]
        advice = f"Compare `{folded}` with {lowered}."
    yield Suspect(
        kind=Flaw.MISSPELT_VALUE,
        finding=f"looks for {query.quoted(literal)}, which {query.quoted(operand)} holds only in "
        f"another {'case or spacing' if differs_in_case else 'spelling'}",
        mends=[mend],
        advice=advice,
        held=spelt,
        may_be_quoted=may_quote or not spelt,
        is_evident=differs_in_case or _letters(held[0]) == _letters(literal.name),
        needs_effect=False,
    )


def null_as_text(query: ReferenceQuery, null: exp.Expr) -> Iterator[Suspect]:
    """`= 'null'` where no row holds that word, and `= NULL`."""
    if not isinstance(null, exp.Null) and not (null.is_string and null.name.casefold() == "null"):
        return
    test, operand = _tested(null)
    if not operand or not isinstance(test, _EQUALITIES):
        return
    column = query.written(operand)
    if null.is_string:
        source, word = _source_of(query, operand), query.string(null.name)
        if not source or _holds(query, operand, f"{source} WHERE {column} = {word}"):
            return
    elif not isinstance(test, exp.EQ | exp.NEQ):
        return
    is_negated = isinstance(test, exp.NEQ | exp.NullSafeNEQ)
    mended = f"{column} IS {'NOT ' * is_negated}NULL"
    what = "a word that no row holds" if null.is_string else "which nothing equals"
    yield Suspect(
        kind=Flaw.NULL_AS_TEXT,
        finding=f"compares {query.quoted(operand)} with {query.quoted(null)}, {what}",
        mends=[[replacing(null, "NULL") if isinstance(test, exp.Is) else replacing(test, mended)]],
        advice="Test for a missing value with IS NULL or IS NOT NULL.",
        is_evident=True,
        needs_effect=not isinstance(test, exp.EQ),  # It is never true, whatever else is wrong.
    )


def like_without_wildcard(query: ReferenceQuery, test: exp.Expr) -> Iterator[Suspect]:
    if not isinstance(test, _PATTERNS):
        return
    literal = test.expression
    if clauses.call_name(literal) in ("LOWER", "UPPER"):
        literal = literal.expressions[0]
    word = literal.name
    if not literal.is_string or not word or "%" in word:
        return
    if not (source := _source_of(query, test.this)):
        return
    patterns = [word.replace("*", "%")] if "*" in word else [f"%{word}%", f"{word}%", f"%{word}"]
    column, wider = query.written(test.this), query.string(patterns[0].lower())
    sql = f"SELECT DISTINCT LOWER({column}) {source} WHERE LOWER({column}) LIKE {wider}"
    held = set(_texts(query, test, sql))
    whole = re.escape(word.lower()).replace("_", ".")
    exact = {value for value in held if re.fullmatch(whole, value)}
    # Beside 'male' itself, 'female' is no sign that a wildcard was forgotten.
    if not any(not exact or re.search(rf"\b{whole}\b", value) for value in held - exact):
        return
    yield Suspect(
        kind=Flaw.LIKE_WITHOUT_WILDCARD,
        finding=f"has {query.quoted(literal)} after LIKE with no `%`, so it misses the values of "
        f"{query.quoted(test.this)} that contain more",
        mends=[[replacing(literal, query.string(pattern))] for pattern in patterns],
        advice="Add `%` to the pattern, or write `=` if only the whole value is meant.",
        is_evident=not exact,
    )


def not_in_nulls(query: ReferenceQuery, test: exp.Expr) -> Iterator[Suspect]:
    """The mend only drops NULLs, so a change in the result shows that there are some."""
    if isinstance(test, exp.NEQ) and isinstance(test.expression, exp.All):
        listed = test.expression.this
    elif isinstance(test, exp.In) and _is_negated(test):
        listed = test.args.get("query")
    else:
        return
    mend = list(_without_nulls(query, listed) if listed else _without_listed_nulls(test))
    if not mend:
        return
    yield Suspect(
        kind=Flaw.NOT_IN_NULLS,
        finding=f"asks that {query.quoted(test.this)} be NOT IN a list that holds a NULL, "
        "which is never true",
        mends=[mend],
        advice="Keep NULLs out of the list.",
        is_evident=True,
    )


def _is_negated(test: exp.Expr) -> bool:
    parent = test.parent
    while isinstance(parent, exp.Paren):
        parent = parent.parent
    return isinstance(parent, exp.Not) or bool(test.args.get("negate"))


def _without_nulls(query: ReferenceQuery, listed: exp.Expr) -> Iterator[Edit]:
    listed = listed.unnest()
    if isinstance(listed, exp.SetOperation):
        yield from _without_nulls(query, listed.left)
        yield from _without_nulls(query, listed.right)
    elif isinstance(listed, exp.Select) and listed.args.get("from_") and not listed.is_star:
        value = listed.expressions[0].unalias()
        if not (keys.is_filled_in_result(query, value) or clauses.aggregates(value)):
            yield from query.filtering(listed, f"{query.written(value)} IS NOT NULL")


def _without_listed_nulls(test: exp.Expr) -> Mend:
    items, spans = test.expressions, [trees.span(item) for item in test.expressions]
    return [
        Edit(spans[at - 1][1], spans[at][1], "") if at else Edit(spans[0][0], spans[1][0], "")
        for at, item in enumerate(items)
        if isinstance(item, exp.Null) and len(items) > 1
    ]


def _tested(literal: exp.Expr) -> tuple[exp.Expr, exp.Expr | None]:
    """The test that a literal stands in, and what it is compared with."""
    test = literal.parent or literal
    if isinstance(test, _EQUALITIES):
        return test, test.right if test.left is literal else test.left
    if isinstance(test, (exp.In, *_PATTERNS)) and literal.arg_key != "this":
        return test, test.this
    is_a_branch = isinstance(test, exp.If) and isinstance(test.parent, exp.Case)
    return test, test.parent.this if is_a_branch and test.parent and test.this is literal else None


def _source_of(query: ReferenceQuery, operand: exp.Expr) -> str:
    """A FROM clause for the one table that the operand reads, without the query's filters."""
    owners = query.owners(operand)
    if len(owners) != 1 or operand.find(exp.Query, exp.Window) or clauses.aggregates(operand):
        return ""
    return f"FROM {query.written(owners.pop().node)}"


def _holds(query: ReferenceQuery, operand: exp.Expr, rows: str) -> bool:
    """A value that only other end users' rows hold is spelt rightly too."""
    sql = query.in_scope(operand, f"SELECT 1 AS found {rows} LIMIT 1")
    return any(run(sql).rows for run in (query.run, query.unfiltered) if run)


def _texts(query: ReferenceQuery, node: exp.Expr, sql: str) -> list[str]:
    rows = query.ask(node, f"{sql} LIMIT {VALUES_READ}")
    return [value for (value,) in rows if isinstance(value, str)]


def _respellings(literal: str, values: list[str]) -> list[str]:
    """The one value that the literal is a spelling of. With two as likely, there is none."""
    letters = _letters(literal)
    found = [value for value in values if _letters(value) == letters]
    found = found or [value for value in values if _are_alike(_words(literal), _words(value))]
    return found if len(found) == 1 else []


def _words(text: str) -> list[str]:
    parts = unicodedata.normalize("NFKD", text.casefold())
    plain = "".join(part for part in parts if not unicodedata.combining(part))
    return re.findall(r"[^\W\d_]+|\d+|[+#<>=%$]|-$", plain)  # 'A+' is not 'A-'.


def _letters(text: str) -> str:
    return "".join(_words(text))


def _are_alike(ours: list[str], theirs: list[str]) -> bool:
    """One slip in one word, a plural, or initials, as 'USA' is for 'United States'."""
    if len(ours) == len(theirs):
        differing = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
        return len(differing) == 1 and _is_a_slip(*sorted(differing[0], key=len))
    few, many = sorted((ours, theirs), key=len)
    initials = "".join(word[0] for word in many if word not in ("of", "and", "the"))
    return len(few) == 1 and len(initials) > 1 and initials in (few[0], few[0][:-1])


def _is_a_slip(short: str, long: str) -> bool:
    if not (short + long).isalpha() or len(long) - len(short) > 1:
        return False
    if len(long) < SHORTEST_MISSPELT_WORD:
        return len(short) > 2 and long == f"{short}s"
    same = next((at for at, letter in enumerate(short) if letter != long[at]), len(short))
    short, long = short[same:], long[same:]
    is_swap = short[:2] == long[1::-1] and short[2:] == long[2:]
    return is_swap or long[1:] in (short, short[1:])
