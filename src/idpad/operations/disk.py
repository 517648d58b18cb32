"""Checks free disk space, and deletes cached files that are no longer needed."""

import shutil
import time

import pandas as pd

from ..errors import IdpadError
from ..registry.models import Registry
from ..stages.manifests import is_registered
from ..stages.plans import IMAGES
from ..stages.result_files import delete_old_networks, delete_results, delete_results_before
from ..workspace import Workspace

MIN_FREE_BYTES = 2**29


def check_free_space(workspace: Workspace) -> None:
    if (free := shutil.disk_usage(workspace.root).free) < MIN_FREE_BYTES:
        raise IdpadError(
            f"Only {free >> 20} MiB is free in the workspace, and a run needs {MIN_FREE_BYTES >> 20} MiB. "
            "Nothing was changed. Free some space and run again."
        )


def trim_caches(workspace: Workspace) -> None:
    """Keep the newest quads and templates, the scores of the models in use, and the results that the manifests need."""
    registry = Registry(workspace.registry)
    current = {
        registry.champion(),
        registry.ledger.reference(),
        *(entry.model for entry in registry.ledger.entries()[-1:]),
    }
    newest = [
        max(workspace.cache.glob(pattern), key=lambda path: path.stat().st_mtime, default=None)
        for pattern in ("quads-*", "types-*")
    ]
    for path in workspace.cache.glob("*"):
        if path not in newest and path.stem.rpartition("-")[2] not in current:
            path.unlink()
    delete_old_networks(workspace.results)
    delete_old_networks(workspace.capture_results)
    if is_registered(workspace):
        return  # Its manifests leave out most of the training images, which the next run needs.
    used = {
        image for path in workspace.manifests.glob(f"*/{IMAGES}") for image in pd.read_parquet(path, columns=[]).index
    }
    delete_results(workspace.results, lambda image: image not in used)


def forget_old_captures(workspace: Workspace) -> None:
    """Delete the features of unlabelled captures that are too old to be sampled, also on a night without new ones."""
    delete_results_before(workspace.capture_results, time.time() - workspace.settings.gate.production.days * 86400)
