"""Deletes cached results. `stages.stored_image` writes them, in a folder for each network."""

import shutil
from collections.abc import Callable
from pathlib import Path

KEPT_NETWORKS = 14


def delete_results(cache: Path, is_unwanted: Callable[[str], bool]) -> None:
    """`is_unwanted` is given each image's name."""
    for path in cache.glob("*/*"):
        if is_unwanted(path.name.partition("-")[0]):
            path.unlink()


def delete_old_networks(cache: Path) -> None:
    for folder in sorted(cache.glob("*"), key=lambda folder: folder.stat().st_mtime)[:-KEPT_NETWORKS]:
        shutil.rmtree(folder)


def delete_results_before(cache: Path, timestamp: float) -> None:
    for path in cache.glob("*/*"):
        if path.stat().st_mtime < timestamp:
            path.unlink()
