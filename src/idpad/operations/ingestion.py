"""Validates what was ingested, and records the result as a data version with a git commit and a tag."""

from collections.abc import Callable
from functools import cache

from ..dataset.assembly import assemble_catalog, pack_accepted
from ..dataset.catalog import read_catalog, version_of, write_table
from ..dataset.index import Index
from ..dataset.index.database import PENDING
from ..dataset.packs import open_packs, track_new_packs
from ..ingest.counts import IngestCounts
from ..storage.dvc_objects import md5, pointer_of
from ..storage.git import TAG_PREFIX
from ..workspace import Workspace

CATALOG_CACHE = "catalog_rows.arrow"
"""In the private folder, where every erasure deletes it."""


def validate(workspace: Workspace, index: Index, counts: IngestCounts) -> IngestCounts:
    if index.count_files(PENDING):
        from ..ingest import validation  # Great Expectations takes seconds to import, and most nights start here.

        catalog, docs = read_catalog(workspace.catalog, ["label"]), workspace.reports / "data_docs"
        validation.validate(index, workspace.settings, _image_reader(workspace), catalog, docs, counts)
    return counts


def _image_reader(workspace: Workspace) -> Callable[[str], bytes]:
    """Reads an image from the spool, where it waits until it is packed, or else from its pack."""
    packs = cache(lambda: open_packs(workspace))
    return lambda image: path.read_bytes() if (path := workspace.spool / image).exists() else packs().read(image)


def record_version(workspace: Workspace, index: Index) -> str | None:
    """The current data version, made now if the index has changed. None while there are no images."""
    if index.fact("catalog") != "stale":
        return index.fact("data_version") or None
    pack_accepted(index, workspace.spool, workspace.packs)
    catalog = assemble_catalog(index, workspace.private / CATALOG_CACHE)
    version = version_of(catalog) if len(catalog) or index.fact("data_version") else ""
    catalog_md5 = None
    if version:
        write_table(catalog, workspace.catalog)
        workspace.catalog.chmod(0o600)
        pointer_of(workspace.catalog).unlink(missing_ok=True)
        track_new_packs(workspace)
        workspace.dvc.add(workspace.catalog)
        catalog_md5 = md5(workspace.catalog.read_bytes())
        workspace.git.commit(f"Data version {version}: {len(catalog)} images")
        if not workspace.git.run("tag", "--list", TAG_PREFIX + version):
            workspace.git.write("tag", TAG_PREFIX + version)
    with index:
        index.set_fact("data_version", version)
        index.set_fact("images", str(len(catalog)))
        index.set_fact("catalog_md5", catalog_md5)
        index.set_fact("catalog", "current")
    return version or None
