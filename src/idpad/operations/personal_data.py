"""Every place in a workspace that holds personal data, and how erasure clears it.

Whatever lies in .idpad/ and is not declared here is deleted whole, so a new cache cannot be forgotten.
"""

import shutil
from collections.abc import Callable
from pathlib import Path

from ..dataset.catalog import read_table, write_table
from ..dataset.index import Index
from ..stages.result_files import delete_results
from ..workspace import Workspace
from .pack_erasure import rewrite_packs
from .state import StateFile
from .stored_scores import erase_scores, scores_folder

Eraser = Callable[[Path, Index, set[str]], None]
"""Removes these images, and all that is derived from them, from a file or folder."""


def remove_local_copies(workspace: Workspace, index: Index, images: set[str]) -> None:
    erasers: dict[Path, Eraser] = {
        workspace.spool: _delete_images,
        workspace.cache: _filter_caches,
        scores_folder(workspace): erase_scores,
        # `dvc exp run --temp` and `--queue` work on copies here, and leave them behind if they are killed.
        workspace.root / ".dvc/tmp/exps": lambda folder, index, images: shutil.rmtree(folder, ignore_errors=True),
        workspace.results: lambda folder, index, images: delete_results(folder, images.__contains__),
    }
    # The index erases its own rows. The others hold no personal data.
    kept = {workspace.index.name, workspace.unpushed.name, *(state.file for state in StateFile.__subclasses__())}
    for path in workspace.private.iterdir():
        if path not in erasers and path.name not in kept and not path.name.endswith(("lock", "unfinished", "password")):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    for path, erase in erasers.items():
        erase(path, index, images)
    rewrite_packs(workspace, index, images)  # Last, because it may need the remote.


def _delete_images(folder: Path, index: Index, images: set[str]) -> None:
    for image in images:
        (folder / image).unlink(missing_ok=True)


def _filter_caches(folder: Path, index: Index, images: set[str]) -> None:
    """Tables indexed by image lose the images' rows. Every other file is deleted."""
    for cache in folder.glob("*"):
        if cache.name.startswith(("quads-", "scores-")) and (table := read_table(cache)) is not None:
            write_table(table[~table.index.str[:64].isin(images)], cache)
        else:
            cache.unlink()
