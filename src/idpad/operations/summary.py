"""What a run tells its caller."""

from typing import Any, Self, cast

from pydantic import BaseModel

from ..intake.ingest import Tally
from ..registry.ledger import Entry, Verdict
from ..registry.models import Registry
from ..workspace import Workspace


class RunSummary(BaseModel):
    verdict: Verdict
    model: str | None
    """The candidate or, if there was none, the champion."""
    champion: str | None
    data_version: str | None
    report: str | None = None
    checks: list[dict[str, Any]] = []
    reasons: list[str]
    intake: Tally

    @classmethod
    def of(cls, workspace: Workspace, tally: Tally, entry: Entry) -> Self:
        report = entry.report and str(workspace.root / entry.report)
        fields = entry.model_dump(include={"model", "champion", "data_version", "checks", "reasons"})
        return cls(verdict=cast(Verdict, entry.event), report=report, intake=tally, **fields)

    @classmethod
    def unchanged(cls, workspace: Workspace, tally: Tally, data_version: str | None, reason: str) -> Self:
        champion = Registry(workspace.registry).champion()
        return cls(
            verdict="unchanged",
            model=champion,
            champion=champion,
            data_version=data_version,
            reasons=[reason],
            intake=tally,
        )

    @classmethod
    def repeated(cls, workspace: Workspace, tally: Tally, earlier: Entry) -> Self:
        reason = (
            f"These data and settings were judged on {earlier.time:%Y-%m-%d}: {earlier.event}, model {earlier.model}."
        )
        return cls.unchanged(workspace, tally, earlier.data_version, reason)

    @property
    def held_back(self) -> bool:
        return self.verdict in ("rejected", "insufficient_evidence")
