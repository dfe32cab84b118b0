"""CSV and TSV, as spreadsheets save and open them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile

from assay.files import limits
from assay.files.parsed import Unquoted
from assay.files.tables import Columns, Row, check_cell_count

_SEPARATORS = ",;\t|"
_CELLS_MARKED = 30  # Bounds the work on a very wide row.
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n ])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*+"
# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_KEPT_AS_TEXT = re.compile(
    rf"""'*+ (?: \s*+ [-=+@\uff1d\uff0b\uff0d\uff20] | [\t\r] | (?:true|false) \Z
               | (?=\D*+\d) (?: {_MONTH} | [ap]m | [-+\d\s.,:/%$€£()et] )++ \Z )""",
    re.IGNORECASE | re.VERBOSE,
)

csv.field_size_limit(limits.FILE_BYTES)  # The limit on a cell is checked later, with its column.


def read_rows(text: str, name: str, columns: Columns) -> Iterator[Row]:
    """The rows that hold something, split by the separator under which a header appears."""
    if re.match(r"[^\n]*\r\n", text):  # A change to Windows line ends also reaches into cells.
        text = text.replace("\r\n", "\n")
    if declared := _SEPARATOR_LINE.match(text):
        text, separators = text[declared.end() :], declared[1]
    else:
        separators = _SEPARATORS
    headers = {
        separator: columns.find_header(
            list(islice(_split(text, separator, name), limits.HEADER_SEARCH_ROWS))
        )
        or Row(0)
        for separator in separators
    }
    separator = max(headers, key=lambda separator: columns.fit(headers[separator]))
    header = headers[separator]
    lines = io.StringIO(text, newline="").readlines()
    for row in _split(text, separator, name):
        # Even an empty extra cell counts: the cells before it may all have moved along.
        if row.line > header.line > 0 and len(row.cells) > len(header.cells):
            cause = (
                f"the row has {len(row.cells)} cells and the header has {len(header.cells)}; "
                f"put double quotes around a cell that holds {separator!r}"
            )
            yield Row(row.line, problem=cause)
        elif row.line > header.line > 0 and len(row.cells) > 1:
            breaks = sum(cell.count("\n") for cell in row.cells if isinstance(cell, str))
            typed = "".join(lines[row.line - 1 : row.line + breaks]).rstrip("\r\n")
            yield _with_unquoted_marked(row, separator + typed)
        else:
            yield row


def _with_unquoted_marked(row: Row, typed: str) -> Row:
    """A row with too few cells hides a missing pair of quotes, since the count still fits."""
    separator = re.escape(typed[0])
    pieces = re.findall(rf'{separator}(?: *"(?:[^"]|"")*+"|[^{separator}]*)', typed)
    spaced = [piece[1:2] == " " for piece in pieces]
    is_habit = all(spaced[1:])
    cells = list(row.cells)
    for at, cell in enumerate(cells[: min(len(pieces) - 1, _CELLS_MARKED)]):
        bare = list(
            takewhile(lambda piece: piece[1:].lstrip()[:1] != '"', pieces[at : at + _CELLS_MARKED])
        )
        if isinstance(cell, str) and cell and len(bare) > 1:
            cells[at] = marked = Unquoted(cell)
            marked.rest, marked.is_spaced = bare[1:], spaced[at + 1] and not is_habit
    return Row(row.line, cells)


def _split(text: str, separator: str, name: str) -> Iterator[Row]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    cells_read = 0
    while True:
        line = reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cause = 'a quote is not closed at the end of its cell; write "" for a quote inside one'
            yield Row(line, problem=cause)
            continue
        cells_read += len(cells) + 1
        check_cell_count(cells_read, name)
        if not any(cells):
            continue
        row = Row(line, [_unguarded(cell) for cell in cells])
        if not row.is_empty:
            yield row


def write_rows(rows: Sequence[Sequence[str | bool]], separator: str) -> bytes:
    output = io.StringIO()
    # All quoted, so that a spreadsheet that expects another separator finds no formula in a cell.
    writer = csv.writer(output, delimiter=separator, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerows([_guarded(cell) for cell in row] for row in rows)
    return output.getvalue().encode("utf-8-sig")  # Without the mark, Excel assumes a code page.


def _guarded(cell: str | bool) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    return f"'{cell}" if _NOT_KEPT_AS_TEXT.match(cell) else cell


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NOT_KEPT_AS_TEXT.match(cell) else cell
