"""Erasure across the data set, the remote and the registry."""

import json

from ..dataset import erasure
from ..dataset.index import DOOMED_OBJECTS, UNFINISHED, Index, open_index
from ..dataset.versions import record_version
from ..progress import console
from ..registry.ledger import Entry
from ..registry.models import Registry
from ..stores.store import StoreError
from ..workspace import Workspace
from . import backup
from .alerts import alert


def models_trained_on(workspace: Workspace, images: set[str]) -> list[str]:
    registry = Registry(workspace.registry)
    models = dict.fromkeys(entry.model for entry in registry.ledger.entries() if entry.model)
    return [model for model in models if registry.training_images(model).index.isin(images).any()]


def finish_erasure(workspace: Workspace) -> None:
    """Do what a committed erasure still needs. Every step may safely be done twice."""
    with open_index(workspace) as index:
        if (unfinished := index.fact(UNFINISHED)) is not None:
            _finish_here(workspace, index, set(json.loads(unfinished)))
        if index.fact(DOOMED_OBJECTS) is None:
            return
        backup.push(workspace)
        erasure.purge_stored_copies(workspace, index)
        remote = workspace.store(workspace.settings.storage.remote)
        remote.purge_history(backup.INDEX)
        for prefix in ("files/", backup.PREFIX):
            remote.purge_unfinished(prefix)
        with index:
            index.execute("DELETE FROM facts WHERE name = ?", (DOOMED_OBJECTS,))
    backup.push(workspace)


def resume_erasure(workspace: Workspace) -> None:
    """A remote that refuses the purge must not also stop the training of a model without those images."""
    try:
        finish_erasure(workspace)
    except StoreError as error:
        message = f"An erasure is still to be purged from the remote, and will be tried again. {error}"
        console.print(message, style="yellow")
        alert(workspace, "erasure_unfinished", message, {})


def _finish_here(workspace: Workspace, index: Index, images: set[str]) -> None:
    erasure.remove_local_copies(workspace, index)
    with index:
        index.mark_catalog_stale()
    data_version = record_version(workspace, index)
    registry, trained = Registry(workspace.registry), ", ".join(models_trained_on(workspace, images)) or "none"
    reasons = [f"Images erased: {len(images)}. Models that trained on them: {trained}."]
    entry = Entry(event="erased", champion=registry.champion(), data_version=data_version, reasons=reasons)
    if not any(earlier.model_copy(update={"time": entry.time}) == entry for earlier in registry.ledger.entries()[-1:]):
        registry.record(entry)
    index.execute("VACUUM")
    with index:
        index.execute("DELETE FROM facts WHERE name = ?", (UNFINISHED,))
