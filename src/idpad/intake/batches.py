"""What an operator can see and decide about quarantine and batches."""

import json
from typing import NamedTuple

from ..dataset.index import ACCEPTED, HELD, PENDING, QUARANTINED, RELEASED, WITHDRAWN, Index
from ..errors import InputError


class Quarantined(NamedTuple):
    path: str
    batch: str
    rule: str
    reason: str


class Batch(NamedTuple):
    batch: str
    standing: str
    accepted: int
    quarantined: int
    labels: str


_OPEN = f"""
FROM sightings JOIN batches USING (batch) WHERE state IN ('{QUARANTINED}', '{HELD}') AND standing != '{WITHDRAWN}'
"""
_RULE = f"iif(state = '{HELD}', 'held', rule)"


def list_quarantine(index: Index) -> list[Quarantined]:
    return [Quarantined(*row) for row in index.execute(f"SELECT uri, batch, {_RULE}, reason {_OPEN} ORDER BY id")]


def list_notices(index: Index, route: str = "%") -> list[str]:
    """Label rows without an image, and files that could not be read, as of the last look by each route."""
    rows = index.execute("SELECT value FROM facts WHERE name LIKE ?", (f"notices:{route}",))
    return [notice for (notices,) in rows for notice in json.loads(notices)]


def quarantine_counts(index: Index) -> dict[str, int]:
    return dict(index.execute(f"SELECT {_RULE}, count(*) {_OPEN} GROUP BY 1").fetchall())


def list_batches(index: Index) -> list[Batch]:
    query = f"""
        SELECT batch, standing, sum(state = '{ACCEPTED}'), sum(state != '{ACCEPTED}'),
               coalesce(nullif(relabel, ''), group_concat(DISTINCT json_extract(claim, '$.label')), '')
        FROM batches JOIN sightings USING (batch) GROUP BY batch ORDER BY batches.rowid
    """
    return [Batch(*row) for row in index.execute(query)]


def reopen_quarantine(index: Index) -> None:
    """Have the next validation judge all of quarantine again, by today's settings."""
    with index:
        index.execute("UPDATE sightings SET state = ? WHERE state IN (?, ?)", (PENDING, QUARANTINED, HELD))


def set_standing(index: Index, batch: str, standing: str) -> None:
    _change(index, batch, "standing", standing)


def relabel(index: Index, batch: str, label: str) -> None:
    query = "SELECT DISTINCT json_extract(claim, '$.label') FROM sightings WHERE batch = ? ORDER BY 1"
    if len(labels := [each for (each,) in index.execute(query, (batch,)) if each]) > 1:
        raise InputError(
            f"Batch {batch} holds several labels ({', '.join(labels)}). Correct the wrong ones in a label file."
        )
    _change(index, batch, "relabel", label)


def _change(index: Index, batch: str, column: str, value: str) -> None:
    with index:
        if not index.execute(f"UPDATE batches SET {column} = ? WHERE batch = ?", (value, batch)).rowcount:
            raise InputError(f"There is no batch {batch!r}. `idpad batches` lists them.")
        if column == "relabel":
            # A batch that was withdrawn for its label is welcome back with the right one.
            index.execute(
                "UPDATE batches SET standing = ? WHERE batch = ? AND standing = ?",
                (RELEASED, batch, WITHDRAWN),
            )
        index.execute("UPDATE sightings SET state = ? WHERE batch = ?", (PENDING, batch))
