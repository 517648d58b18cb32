"""The state of a workspace, read without changing it and without waiting for a run."""

from ..dataset.index import open_index
from ..dataset.index.database import UNLABELLED
from ..dataset.index.erasures import OBJECTS_TO_PURGE
from ..errors import IdpadError
from ..parallel import within
from ..registry.models import Registry
from ..workspace import Workspace
from .backup import is_pushed
from .pack_space import remote_is_on_this_disk
from .publishing import is_published
from .remote_status import Status
from .state import WAITING, ChampionLimits, Drift, LastRun, Pushed, RemovedImages, Scheduled, now

REMOTE_SECONDS = 10


def read_status(workspace: Workspace) -> Status:
    status = read_local_status(workspace, busy := workspace.is_locked())
    if lack := _backup_warning(workspace, expected=bool(status.data_version) and not busy):
        status.warnings["not_backed_up"] = lack
    return status


def read_local_status(workspace: Workspace, busy: bool) -> Status:
    """Without asking the remote. `busy` is whether another command is changing the workspace."""
    registry = Registry(workspace.registry)
    champion_history, waiting = registry.ledger.champion_history(), registry.ledger.awaiting_approval()
    champion, last, schedule = registry.champion(), LastRun.read(workspace), Scheduled.read(workspace)
    drift, removed = Drift.read(workspace), RemovedImages.read(workspace)
    drift = drift if drift and drift.model == champion else None
    if last and last.outcome == "running" and not busy:
        last = last.model_copy(update={"outcome": "failed", "error": "It was killed, or the machine stopped."})

    warnings = {}
    with open_index(workspace.index) as index:
        counts = {
            "images": int(index.fact("images") or 0),
            "quarantined": sum(index.quarantine_counts().values()),
            "unlabelled": index.count_files(UNLABELLED),
        }
        data_version = index.fact("data_version") or None
        if index.to_do(OBJECTS_TO_PURGE) is not None and not busy:
            warnings["erasure_unfinished"] = "An erasure is not finished. `idpad run` carries on with it."
    if removed and removed.model == champion and removed.images:
        warnings["champion_disowned"] = (
            f"The champion trained on {removed.images:,} images since erased, withdrawn or relabelled. "
            "The next run builds a model that does not descend from them."
        )
    if (limits := ChampionLimits.read(workspace)) and limits.model == champion and limits.warning:
        warnings["champion_over_limit"] = limits.warning
    if last and last.outcome == "failed":
        warnings["last_run_failed"] = f"The last run failed. {last.error}"
    if last and last.waiting:
        warnings["images_waiting"] = WAITING.format(last.waiting)
    if not busy and not is_published(workspace):
        warnings["not_published"] = "Servers have not been given this champion yet. `idpad run` publishes it."
    if schedule and not busy and (missed := schedule.missed(last)):
        warnings["schedule_quiet"] = (
            f"The schedule has gone quiet: no run has started since one was due at {missed:%Y-%m-%d %H:%M %Z}. "
            "Is `idpad schedule` running?"
        )
    if drift and drift.drifted:
        warnings["drift"] = (
            f"Recent captures have drifted: {', '.join(drift.drifted)}. `idpad review` lists some to label."
        )

    return Status(
        champion=champion,
        since=champion_history[-1].time if champion_history else None,
        data_version=data_version,
        awaiting_approval=waiting and waiting.model,
        last_run=last and last.model_dump(mode="json"),
        next_run=schedule and schedule.next_after(now()),
        last_push=pushed.time if (pushed := Pushed.read(workspace)) else None,
        drift=[each.model_dump(mode="json") for each in drift.types] if drift else [],
        warnings=warnings,
        **counts,
    )


def _backup_warning(workspace: Workspace, expected: bool) -> str | None:
    """`expected` is whether the remote should be complete by now."""
    try:
        if expected and not within(REMOTE_SECONDS, lambda: is_pushed(workspace)):
            return "The remote lacks the latest changes, or has lost files. `idpad run` pushes them."
    except (IdpadError, TimeoutError) as error:
        return f"The remote could not be checked. {str(error) or f'It did not answer in {REMOTE_SECONDS} s.'}"
    if remote_is_on_this_disk(workspace):
        return "Nothing is off this machine: storage.remote is a folder on the workspace's disk."
    return None
