"""labels.csv files and JSON sidecars, read into statements."""

import difflib
import json
import posixpath
import re
import unicodedata
from collections.abc import Mapping

from ..errors import InputError
from ..stores.store import Entry, Store
from ..tables import decode_text, plain_name, read_table
from .claims import COLUMNS, Statement

LABEL_FILE = "labels.csv"
MAX_LABEL_FILE_BYTES = 256 * 2**20
MAX_SIDECAR_BYTES = 2**20
# What a spreadsheet leaves of a long numeric id. Many people would become one subject.
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d\d")
# The quote that keeps a spreadsheet from taking text for a formula.
_ESCAPED = re.compile(r"^'(?=[=+@-])")


def path_key(path: str) -> str:
    """The form in which a row's path and a listed file are compared. A path is never opened."""
    return posixpath.normpath(unicodedata.normalize("NFC", path).replace("\\", "/"))


def folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


def is_label_file(key: str) -> bool:
    return key.rpartition("/")[2].casefold() == LABEL_FILE


def read_document(
    store: Store, entry: Entry, is_table: bool, own_columns: Mapping[str, str]
) -> list[tuple[str, Statement]]:
    name, limit = store.url + entry.key, MAX_LABEL_FILE_BYTES if is_table else MAX_SIDECAR_BYTES
    if entry.size > limit:
        raise InputError(f"{name} is over the limit of {limit >> 20} MiB. Split it or shorten it.")
    content = store.read(entry.key)
    return read_label_file(content, name, own_columns) if is_table else [("", read_sidecar(content, name, own_columns))]


def read_label_file(content: bytes, name: str, own_columns: Mapping[str, str]) -> list[tuple[str, Statement]]:
    """Each row's path, and what the row says."""
    renamed = _renamed(own_columns)
    table = read_table(content, name, [theirs for theirs, ours in renamed.items() if ours == "path"])
    columns = [renamed.get(column) for column in table.columns]
    for column, ours in zip(table.columns, columns, strict=True):
        # A misspelt `subject` would otherwise drop every subject without a word.
        absent = [known for known in COLUMNS if known not in columns]
        if not ours and column not in map(plain_name, own_columns) and (meant := _resembles(column, absent)):
            raise InputError(
                f"{name}: is the column {column!r} meant as {meant!r}? Rename it, or map it under "
                "`intake.columns` in params.yaml (to `ignore` if it is something else)."
            )
    rows = []
    for line, cells in zip(table.lines, table.rows, strict=True):
        fields = {
            column: _ESCAPED.sub("", cell) for column, cell in zip(columns, cells, strict=True) if column and cell
        }
        if any(_ROUNDED_ID.fullmatch(fields.get(column, "")) for column in ("subject", "donor")):
            fields["fault"] = "a spreadsheet has rounded this id; format the column as text and export again"
        path = fields.pop("path", "")
        rows.append((path and path_key(path), Statement(f"{name}, line {line}", fields)))
    return rows


def read_sidecar(content: bytes, name: str, own_columns: Mapping[str, str]) -> Statement:
    renamed = _renamed(own_columns)
    try:
        written = json.loads(decode_text(content, "it"), parse_int=str, parse_float=str)
        fields = {
            column: text
            for key, value in written.items()
            if (column := renamed.get(plain_name(key), "path")) != "path" and (text := _as_text(value))
        }
    except (ValueError, AttributeError, RecursionError) as error:
        cause = error if isinstance(error, ValueError) else "it has another shape"
        fields = {"fault": f'a sidecar is one JSON object, such as {{"label": "print"}}, but: {cause}'}
    return Statement(name, fields)


def _renamed(own_columns: Mapping[str, str]) -> dict[str, str]:
    own = {plain_name(theirs): ours for theirs, ours in own_columns.items()}
    usual = {column: column for column in COLUMNS}
    return {theirs: ours for theirs, ours in (usual | own).items() if ours in COLUMNS}


def _resembles(column: str, known: list[str]) -> str | None:
    return next(iter(difflib.get_close_matches(column.removesuffix("_id"), known, n=1, cutoff=0.8)), None)


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return " ".join(map(_as_text, value))
    return "" if value is None else str(value).strip()
