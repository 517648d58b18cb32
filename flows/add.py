"""Images from outside the source, and changes to those that are in, by the same path as a night's."""

from pathlib import Path

from prefect import flow
from pydantic import Secret

from ..intake.ingest import Tally
from ..intake.requests import AddRequest
from ..operations.changes import changing
from ..operations.summary import RunSummary
from ..tasks import intake, release, upkeep
from ..workspace import Workspace
from .reporting import reported
from .run import try_candidate

# Prefect stores a flow's parameters, and a request names files and people: hence Secret.


@flow(name="idpad-add", persist_result=False, validate_parameters=False)
def add(root: Path, request: Secret[AddRequest]) -> tuple[Tally, str | None]:
    workspace = Workspace.open(root)
    with changing(workspace):
        return _admit(workspace, request)


@flow(name="idpad-onboard", persist_result=False, validate_parameters=False)
def onboard(root: Path, request: Secret[AddRequest]) -> RunSummary:
    """New prototypes on the champion's own networks, through the gate."""
    workspace = Workspace.open(root)
    with changing(workspace), reported(workspace) as report:
        tally, data_version = _admit(workspace, request)
        summary = try_candidate(workspace, tally, data_version, keep_networks=True)
        release.publish(workspace)
        return report(summary)


def _admit(workspace: Workspace, request: Secret[AddRequest]) -> tuple[Tally, str | None]:
    upkeep.prepare(workspace)
    tally = intake.validate(workspace, intake.ingest_request(workspace, request.get_secret_value()))
    data_version = intake.version(workspace)
    upkeep.push(workspace)
    return tally, data_version
