"""Repair, backup, cache cleaning and drift monitoring."""

from ..dataset.assembly import pack_accepted
from ..dataset.index import open_index
from ..ingest.counts import IngestCounts
from ..operations import backup, changes, pack_space
from ..operations.champion_limits import watch_champion
from ..operations.disk import forget_old_captures, trim_caches
from ..operations.log_upkeep import keep_up_verdict_log
from ..operations.state import Drift
from ..registry.models import Registry
from ..workspace import Workspace
from .step import step

prepare = step("prepare", network=True)(changes.prepare)
push = step("push", network=True)(backup.push)
drop_packs = step("drop packs", network=True)(pack_space.drop_packs)
clean_caches = step("clean caches")(trim_caches)


@step("make room", network=True)
def make_room(workspace: Workspace, needed: int) -> None:
    """Meet the `disk` settings with room for `needed` more bytes. It makes no data version and no split."""
    if needed:
        with open_index(workspace.index) as index:
            pack_accepted(index, workspace.spool, workspace.packs)
    pack_space.make_room(workspace, needed)


@step("monitor", network=True)
def monitor(workspace: Workspace, counts: IngestCounts) -> None:
    """Delete old records and features. Compare recent captures with the test split if they or the champion changed."""
    keep_up_verdict_log(workspace)
    forget_old_captures(workspace)
    champion, earlier = Registry(workspace.registry).champion(), Drift.read(workspace)
    if champion and (
        counts.unlabelled or workspace.settings.verdict_log.url or not earlier or earlier.model != champion
    ):
        from ..operations.drift import measure_drift

        with open_index(workspace.index) as index:
            measure_drift(workspace, index, champion).write(workspace)


@step("check champion")
def check_champion(workspace: Workspace, data_version: str | None) -> None:
    watch_champion(workspace, data_version)
