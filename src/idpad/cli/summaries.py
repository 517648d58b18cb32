"""How the results of intake and of the gate are shown."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import typer

from .options import out, print_json

if TYPE_CHECKING:
    from ..ingest.counts import IngestCounts
    from ..operations.summary import RunSummary

HELD_BACK = 3
MAX_LINES = 10
_STYLES = {"promoted": "green", "rejected": "red", "insufficient_evidence": "yellow", "awaiting_approval": "cyan"}


def finish(summary: RunSummary, as_json: bool) -> None:
    if as_json:
        print_json(summary.model_dump(mode="json"))
    else:
        print_summary(summary)
    if summary.held_back:
        raise typer.Exit(HELD_BACK)


def print_summary(summary: RunSummary) -> None:
    print_counts(summary.intake)
    candidate = f", candidate {summary.model}" if summary.verdict != "unchanged" else ""
    out.print(f"Verdict: {summary.verdict}{candidate}", style=f"bold {_STYLES.get(summary.verdict, '')}")
    for reason in summary.reasons:
        out.print(f"  - {reason}")
    for check in summary.checks:
        recall = check["name"] == "recovered" and check["outcome"] == "passed" and not summary.held_back
        if recall or check["name"].startswith("samples."):
            out.print(f"  - {check['detail']}")
    out.print(f"Champion: {summary.champion or 'none'}. Data version: {summary.data_version or 'none'}.")
    if summary.report:
        out.print(f"Report: {summary.report}")


def print_counts(counts: IngestCounts) -> None:
    numbers = {name: count for name, count in asdict(counts).items() if isinstance(count, int)}
    del numbers["notices"], numbers["room_needed"]
    shown = [f"{count:,} {name}" for name, count in numbers.items() if count or name == "accepted"]
    out.print(f"Images: {', '.join(shown)}.")
    for message in counts.held:
        out.print(message, style="yellow")
    if counts.quarantined or counts.notices or counts.waiting:
        notices = (
            f", and the label rows and files that could not be used ({counts.notices:,})" if counts.notices else ""
        )
        out.print(f"`idpad quarantine` lists what was kept out{notices}.", style="yellow")


def print_some(lines: list[str]) -> None:
    for line in lines[:MAX_LINES]:
        out.print(f"  {line}")
    if len(lines) > MAX_LINES:
        out.print(f"  ...and {len(lines) - MAX_LINES:,} more; --json has them all.")
