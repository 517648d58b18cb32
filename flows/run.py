"""One night: from the source to a verdict, and a new champion if the gate passes."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

from prefect import flow

from ..ingest.counts import IngestCounts
from ..ingest.requests import AddRequest
from ..ingest.space import counts_of_rounds
from ..operations.attempts import earlier_verdict
from ..operations.changes import changing
from ..operations.policy import is_overdue, reason_to_wait
from ..operations.summary import RunSummary
from ..registry.models import Registry
from ..stages.graph import COMMANDS
from ..tasks import ingest, maintenance, release, stages
from ..workspace import Workspace
from .reporting import is_superseded, reported

if TYPE_CHECKING:
    from ..stages.registration import OwnModel

# Nobody is there to try again, so a scheduled run waits for an operator's command to end.
SCHEDULED_WAIT_SECONDS = 12 * 3600


@flow(name="idpad-run", persist_result=False)
def run(root: Path, full: bool = False, scheduled: bool = False) -> RunSummary | None:
    """A `scheduled` run trains only when the policy in params.yaml gives it a reason."""
    workspace = Workspace.open(root)
    if scheduled and is_superseded(workspace):
        return None
    with changing(workspace, SCHEDULED_WAIT_SECONDS if scheduled else 1), reported(workspace) as report:
        counts, data_version = ingest_night(workspace)
        maintenance.monitor(workspace, counts)
        if scheduled and (reason := reason_to_wait(workspace)):
            summary = RunSummary.unchanged(workspace, counts, data_version, reason)
        else:
            summary = try_candidate(workspace, counts, data_version, full or (scheduled and is_overdue(workspace)))
        release.publish(workspace)
        maintenance.check_champion(workspace, data_version)
        return report(summary)


def ingest_night(workspace: Workspace, request: AddRequest | None = None) -> tuple[IngestCounts, str | None]:
    """Ingest the request or else the source, and return the counts and the data version.

    What does not fit on the disk is ingested in rounds. The version comes after the last, so that the splits are
    made from the whole delivery.
    """
    maintenance.prepare(workspace)
    counts, last_needed = _ingest_round(workspace, request, 0), math.inf
    # A round of files that cannot be read would repeat for ever. What is left then counts as waiting.
    while 0 < (needed := counts.room_needed) < last_needed:
        last_needed = needed
        counts = counts_of_rounds(counts, _ingest_round(workspace, request, needed), repeats=request is not None)
    data_version = ingest.version(workspace)
    maintenance.push(workspace)
    maintenance.drop_packs(workspace)
    return counts, data_version


def _ingest_round(workspace: Workspace, request: AddRequest | None, needed: int) -> IngestCounts:
    maintenance.make_room(workspace, needed)
    found = ingest.ingest_request(workspace, request) if request else ingest.ingest_source(workspace)
    return ingest.validate(workspace, found)


def try_candidate(
    workspace: Workspace,
    counts: IngestCounts,
    data_version: str | None,
    full: bool = False,
    keep_networks: bool = False,
    own_model: OwnModel | None = None,
) -> RunSummary:
    if not data_version:
        return RunSummary.unchanged(workspace, counts, None, "There are no labelled images yet.")
    registered = (own_model.checksum, own_model.whole_image) if own_model else None
    if earlier := earlier_verdict(workspace, data_version, full, registered):
        return RunSummary.repeated(workspace, counts, earlier)
    decisions = Registry(workspace.registry).ledger.champion_history()
    stages.choose_segmenter(workspace)
    stages.plan(workspace, data_version, full, keep_networks, own_model)
    for name in COMMANDS:
        stages.stage(workspace, name)
    entry = release.gate(workspace)
    if not release.promote(workspace, entry, decisions):
        reason = (
            "The champion was rolled back during this run, so its candidate was dropped. The next run trains again."
        )
        return RunSummary.unchanged(workspace, counts, data_version, reason)
    release.log_to_mlflow(workspace, entry)
    maintenance.push(workspace)
    maintenance.clean_caches(workspace)
    return RunSummary.of(workspace, counts, entry)
