"""The stages of dvc.yaml. Each task asks DVC for one, and DVC runs it only if it is stale."""

from ..dataset.repository import Repository
from ..operations.repair import keep_lock_file
from ..progress import console
from ..stages.manifests import write_manifests
from ..workspace import Workspace
from .step import step


@step("plan")
def plan(workspace: Workspace, data_version: str, full: bool, keep_networks: bool) -> None:
    write_manifests(workspace, data_version, full, keep_networks)
    Repository(workspace.root).dvc("add", "--quiet", "--no-relink", workspace.manifests.name)


@step("stage {name}")
def stage(workspace: Workspace, name: str) -> None:
    console.print(name.replace("@", " ").capitalize(), style="bold")
    Repository(workspace.root).reproduce(name)
    keep_lock_file(workspace)
