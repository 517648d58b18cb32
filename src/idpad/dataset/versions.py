"""Data versions: a catalog and the packs, tracked by DVC, with a git commit and a tag each."""

from ..files import write_whole
from ..workspace import Workspace
from .assembly import assemble_catalog, pack_accepted
from .catalog import version_of, write_table
from .history import TAG_PREFIX, History
from .index import Index
from .tracking import Tracking, tracked_md5


def record_version(workspace: Workspace, index: Index) -> str | None:
    """The current data version, made now if the index has changed. None while there are no images."""
    if index.fact("catalog") != "stale":
        return index.fact("data_version") or None
    pack_accepted(workspace, index)
    catalog = assemble_catalog(index)
    version = version_of(catalog) if len(catalog) or index.fact("data_version") else ""
    if version:
        write_table(catalog, workspace.catalog)
        history = History(workspace.root)
        new_packs = [pack for pack in workspace.packs.glob("*.zip") if not pack.with_suffix(".zip.dvc").exists()]
        Tracking(workspace.root).add(*new_packs, workspace.catalog)
        # DVC pushes only the newest catalog, and a remote that was down may have missed this one.
        write_whole(workspace.unpushed / tracked_md5(workspace.catalog.with_suffix(".parquet.dvc")), b"")
        history.commit(f"Data version {version}: {len(catalog)} images")
        if not history.git("tag", "--list", TAG_PREFIX + version):
            history.git("tag", TAG_PREFIX + version)
    with index:
        index.set_fact("data_version", version)
        index.set_fact("images", str(len(catalog)))
        index.set_fact("catalog", "current")
    return version or None
