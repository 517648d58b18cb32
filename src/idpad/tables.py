"""CSV files as people save them: from a spreadsheet, a database or an editor."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .errors import InputError

if TYPE_CHECKING:
    import pandas as pd

DELIMITERS = ",;\t|"
MAX_TITLE_LINES = 20


@dataclass(frozen=True)
class Table:
    """Trimmed text cells. `lines[i]` is where `rows[i]` ends in the file, counted from 1."""

    columns: list[str]
    rows: list[list[str]]
    lines: list[int]
    delimiter: str


def plain_name(text: str) -> str:
    """`Document Type ` and `document-type` both become `document_type`."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", text).strip().casefold())


def decode_text(content: bytes, name: str) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None


def read_table(content: bytes, name: str, key_columns: Collection[str]) -> Table:
    """Read the table whose header is the first line that names one of `key_columns`.

    Lines above the header, empty rows and repeats of the header are passed over. Nothing is converted,
    so `007` and `NA` stay as written.
    """
    lines = io.StringIO(decode_text(content, name), newline=None).readlines()
    start, delimiter = _find_header(lines, name, key_columns)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    try:
        header = [cell.strip() for cell in next(reader)]
        columns = [plain_name(cell) for cell in header]
        if twice := [column for column in columns if column and columns.count(column) > 1]:
            raise InputError(f"{name} has two columns named {twice[0]!r}. Rename or remove one.")
        table = Table(columns, [], [], delimiter)
        for record in reader:
            cells = [cell.strip() for cell in record]
            line = start + reader.line_num
            if not any(cells) or cells == header:
                continue
            if any(cells[len(columns) :]):
                raise InputError(
                    f"{name}, line {line}: {len(cells)} values under {len(columns)} columns. "
                    f"Put quotes around a value that contains {delimiter!r}."
                )
            if any("\n" in cell and delimiter in cell.partition("\n")[2] for cell in cells):
                raise InputError(f"{name}, line {line}: a quoted value spans rows. Close its quote.")
            table.rows.append((cells + [""] * len(columns))[: len(columns)])
            table.lines.append(line)
    except csv.Error as error:
        raise InputError(f"{name}, line {start + reader.line_num}: {error}. Check its quotes.") from None
    return table


def _find_header(lines: list[str], name: str, key_columns: Collection[str]) -> tuple[int, str]:
    for number, line in enumerate(lines[:MAX_TITLE_LINES]):
        for delimiter in sorted(DELIMITERS, key=line.count, reverse=True):
            if any(plain_name(cell.strip().strip('"')) in key_columns for cell in line.split(delimiter)):
                return number, delimiter
    wanted = " or ".join(map(repr, key_columns))
    raise InputError(
        f"{name} has no header with a {wanted} column in its first {MAX_TITLE_LINES} lines. Rename the column."
    )


def spreadsheet_safe(table: "pd.DataFrame") -> bytes:
    """CSV in which no user's text can be taken for a formula. Label files drop the added quote on reading."""
    text = table.astype(str).replace(r"^([=+@\t\r]|-(?![\d. -]+$))", r"'\1", regex=True)
    return text.to_csv().encode("utf-8-sig")
