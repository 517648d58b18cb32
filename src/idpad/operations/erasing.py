"""Erasure across the data set, the remote and the registry."""

import json

from ..dataset import erasure
from ..dataset.erasure import DOOMED_OBJECTS, UNFINISHED
from ..dataset.index import open_index
from ..dataset.versions import record_version
from ..registry.ledger import Entry
from ..registry.models import Registry
from ..workspace import Workspace
from . import backup


def models_trained_on(workspace: Workspace, images: set[str]) -> list[str]:
    registry = Registry(workspace.registry)
    models = dict.fromkeys(entry.model for entry in registry.ledger.entries() if entry.model)
    return [model for model in models if registry.training_images(model).index.isin(images).any()]


def finish_erasure(workspace: Workspace) -> None:
    """Do what a committed erasure still needs. Every step may safely be done twice."""
    with open_index(workspace) as index:
        if (unfinished := index.fact(UNFINISHED)) is None:
            return
        erasure.remove_local_copies(workspace, index)
        with index:
            index.mark_catalog_stale()
        data_version = record_version(workspace, index)
        index.execute("VACUUM")
        registry, images = Registry(workspace.registry), set(json.loads(unfinished))
        trained = ", ".join(models_trained_on(workspace, images)) or "none"
        reasons = [f"Images erased: {len(images)}. Models that trained on them: {trained}."]
        entry = Entry(event="erased", champion=registry.champion(), data_version=data_version, reasons=reasons)
        if not any(
            earlier.model_copy(update={"time": entry.time}) == entry for earlier in registry.ledger.entries()[-1:]
        ):
            registry.record(entry)
        backup.push(workspace)
        erasure.purge_stored_copies(workspace, index)
        remote = workspace.store(workspace.settings.storage.remote)
        remote.purge_history(backup.INDEX)
        for prefix in ("files/", backup.PREFIX):
            remote.purge_unfinished(prefix)
        with index:
            index.execute("DELETE FROM facts WHERE name IN (?, ?)", (UNFINISHED, DOOMED_OBJECTS))
    backup.push(workspace)
