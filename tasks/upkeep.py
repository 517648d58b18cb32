"""Before and after the work itself."""

from ..dataset.index import open_index
from ..intake.ingest import Tally
from ..operations import backup, changes
from ..operations.housekeeping import trim_caches
from ..operations.journal import Drift
from ..registry.models import Registry
from ..workspace import Workspace
from .step import step


@step("prepare", network=True)
def prepare(workspace: Workspace) -> None:
    changes.prepare(workspace)


@step("push", network=True)
def push(workspace: Workspace) -> None:
    backup.push(workspace)


@step("tidy")
def tidy(workspace: Workspace) -> None:
    trim_caches(workspace)


@step("monitor", network=True)
def monitor(workspace: Workspace, tally: Tally) -> None:
    """Compare recent captures with the test split, unless neither they nor the champion have changed."""
    champion, earlier = Registry(workspace.registry).champion(), Drift.read(workspace)
    if champion and (tally.unlabelled or not earlier or earlier.model != champion):
        from ..monitoring.drift import measure_drift

        with open_index(workspace) as index:
            measure_drift(workspace, index, champion).write(workspace)
