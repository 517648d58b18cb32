"""Images from outside the source, by the same path as a night's.

Prefect stores a flow's parameters, even those wrapped in a Secret, and a request names files and people. So each
flow here is made around its request, and takes no parameter.
"""

from pathlib import Path

from prefect import flow

from ..intake.ingest import Tally
from ..intake.requests import AddRequest
from ..operations.changes import changing
from ..operations.summary import RunSummary
from ..tasks import intake, release, upkeep
from ..workspace import Workspace
from .reporting import reported
from .run import try_candidate


def add(root: Path, request: AddRequest) -> tuple[Tally, str | None]:
    @flow(name="idpad-add", persist_result=False)
    def add_images() -> tuple[Tally, str | None]:
        workspace = Workspace.open(root)
        with changing(workspace):
            return _admit(workspace, request)

    return add_images()


def onboard(root: Path, request: AddRequest) -> RunSummary:
    """New prototypes on the champion's own networks, through the gate."""

    @flow(name="idpad-onboard", persist_result=False)
    def onboard_images() -> RunSummary:
        workspace = Workspace.open(root)
        with changing(workspace), reported(workspace) as report:
            tally, data_version = _admit(workspace, request)
            summary = try_candidate(workspace, tally, data_version, keep_networks=True)
            release.publish(workspace)
            return report(summary)

    return onboard_images()


def _admit(workspace: Workspace, request: AddRequest) -> tuple[Tally, str | None]:
    upkeep.prepare(workspace)
    tally = intake.validate(workspace, intake.ingest_request(workspace, request))
    data_version = intake.version(workspace)
    upkeep.push(workspace)
    return tally, data_version
