"""Writes an old data version as a folder of images and a label file, from its catalog and the current packs."""

import io
from pathlib import Path

import pandas as pd

from ..dataset.columns import LABEL_COLUMNS
from ..dataset.index import Index
from ..dataset.packs import open_packs
from ..errors import IdpadError, InputError
from ..files import write_atomically
from ..progress import track
from ..storage.dvc_objects import md5, object_key, tracked_md5
from ..storage.git import TAG_PREFIX
from ..storage.store import read_if_present
from ..tables import spreadsheet_safe
from ..workspace import Workspace
from .stored_files import read_if_exists

_EXTENSIONS = {"JPEG": "jpg", "MPO": "jpg", "HEIF": "heic"}


def restore_version(workspace: Workspace, index: Index, version: str, folder: Path) -> tuple[int, int]:
    """How many images were written, and how many were left out because they have been erased."""
    catalog = _old_catalog(workspace, version)
    erased = index.blocked()
    kept = catalog[[index.keyed(image) not in erased for image in catalog.index]]
    paths = [f"images/{image}.{_EXTENSIONS.get(kind, kind.lower())}" for image, kind in kept["format"].items()]
    packs = open_packs(workspace)
    for image, path in track(zip(kept.index, paths, strict=True), "Restoring", len(paths)):
        write_atomically(folder / path, packs.read(image))
    # Where each image counts as a person of its own, the catalog names that person after an image.
    alone = kept["subject"].isin({image[:24] for image in catalog.index})
    labels = kept.assign(subject=kept["subject"].mask(alone, ""), one_per_person=alone)[[*LABEL_COLUMNS, "split"]]
    write_atomically(folder / "labels.csv", spreadsheet_safe(labels.set_axis(pd.Index(paths, name="path"))))
    return len(kept), len(catalog) - len(kept)


def _old_catalog(workspace: Workspace, version: str) -> pd.DataFrame:
    tags = workspace.git.run("tag", "--list", f"{TAG_PREFIX}*").split()
    if TAG_PREFIX + version not in tags:
        raise InputError(f"There is no data version {version!r}. `git tag --list 'data-*'` lists them.")
    # A version that was recorded twice may have two catalogs with the same content. The later is more likely stored.
    commit = workspace.git.run("log", "-1", "--format=%H", f"--grep=^Data version {version}:").strip()
    name = tracked_md5(workspace.git.run("show", f"{commit or TAG_PREFIX + version}:data/catalog.parquet.dvc")) or ""
    content = read_if_exists(workspace.dvc.cache / object_key(name))
    if content is None or md5(content) != name:
        content = read_if_present(workspace.remote, object_key(name))
    if content is None or md5(content) != name:
        raise IdpadError(
            f"The catalog of version {version} is missing or damaged. Restore {workspace.remote.url}{object_key(name)} "
            "from a backup."
        )
    return pd.read_parquet(io.BytesIO(content))
