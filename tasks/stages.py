"""The stages of dvc.yaml. Each task asks DVC for one, and DVC runs it only if it is stale."""

from ..dataset.tracking import Tracking
from ..operations.repair import keep_lock_file
from ..progress import console
from ..stages.commands import bring_up_to_date
from ..stages.manifests import write_manifests
from ..workspace import Workspace
from .step import step


@step("plan")
def plan(workspace: Workspace, data_version: str, full: bool, keep_networks: bool) -> None:
    write_manifests(workspace, data_version, full, keep_networks)
    Tracking(workspace.root).add(workspace.manifests)


@step("stage {name}")
def stage(workspace: Workspace, name: str) -> None:
    console.print(name.replace("@", " ").capitalize(), style="bold")
    bring_up_to_date(workspace, name)
    keep_lock_file(workspace)
