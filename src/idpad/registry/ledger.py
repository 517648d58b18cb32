"""The ledger: one JSON line for each verdict and each change of champion, only ever appended to."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from ..errors import IdpadError

Verdict = Literal["promoted", "rejected", "insufficient_evidence", "awaiting_approval", "unchanged"]


class Entry(BaseModel):
    time: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))
    event: Verdict | Literal["approved", "rolled_back", "erased"]
    model: str | None = None
    champion: str | None
    """The model that is live from this entry on."""
    data_version: str | None = None
    reasons: list[str] = []
    attempt: str | None = None
    """A digest of the data and settings that were judged."""
    terms: str | None = None
    """A digest of the gate's rules and the pinned attacks."""
    full: bool = False
    """No network of the model had a warm start."""
    test_set: str | None = None
    checks: list[dict[str, Any]] = []
    waivers: dict[str, str] = {}
    report: str | None = None


class Ledger:
    def __init__(self, path: Path) -> None:
        self.path = path

    def entries(self) -> list[Entry]:
        entries = []
        for number, line in enumerate(self._whole_lines().splitlines(), 1):
            try:
                entries.append(Entry.model_validate_json(line))
            except ValidationError:
                raise IdpadError(
                    f"{self.path} is damaged at line {number}. The remote holds a copy, under idpad/."
                ) from None
        return entries

    def append(self, entry: Entry) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        whole = len(self._whole_lines())
        with self.path.open("ab") as file:
            file.truncate(whole)
            file.write(entry.model_dump_json().encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def _whole_lines(self) -> bytes:
        """A line without its end was cut short by a crash, and never took effect."""
        content = self.path.read_bytes() if self.path.exists() else b""
        return content[: content.rfind(b"\n") + 1]
