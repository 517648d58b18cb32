"""A lost workspace, rebuilt from its remote."""

import secrets
from pathlib import Path

from ..creation import change_settings, connect
from ..dataset.history import History
from ..dataset.index import ACCEPTED, open_index
from ..dataset.packs import Packs
from ..dataset.tracking import Tracking
from ..errors import InputError
from ..files import write_whole
from ..registry.models import Registry
from ..stores.store import open_store, read_if_present
from ..workspace import Workspace
from .backup import HISTORY, INDEX, OWNER, PREFIX, owner_mark


def recover(root: Path, remote: str) -> Workspace:
    """The new workspace takes over the remote: the old one, should it come back, can no longer push."""
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise InputError(f"{root} is not an empty folder. Name a new one.")
    store = open_store(remote)
    if (bundled := read_if_present(store, HISTORY)) is None:
        raise InputError(f"{store.url} holds no idpad backup. Give the storage.remote of the lost workspace.")
    workspace = Workspace(root)
    workspace.private.mkdir(mode=0o700, parents=True)
    write_whole(bundle := workspace.private / "history.bundle", bundled)
    history = History(workspace.root)
    history.git("init", "--quiet", "--initial-branch=main")
    history.git("pull", "--quiet", "--tags", str(bundle), "HEAD")
    bundle.unlink()
    change_settings(workspace.params, {"storage": {"remote": store.url.rstrip("/")}})
    connect(workspace)
    Tracking(workspace.root).pull()
    for entry in store.entries(f"{PREFIX}registry/"):
        write_whole(workspace.root / entry.key.removeprefix(PREFIX), store.read(entry.key))
    Registry(workspace.registry).settle()
    history.commit("Recover the workspace from its remote")

    write_whole(workspace.index, store.read(INDEX))
    packs = Packs(workspace.packs)
    with open_index(workspace) as index, index:
        # Quarantine's bytes were never pushed, and the index may be ahead of the packs. Forgetting those
        # sightings has the next run read them again; their subjects keep their splits.
        sightings = index.execute("SELECT id, image, state FROM sightings WHERE image != ''").fetchall()
        lost = [(sighting, state) for sighting, image, state in sightings if image not in packs]
        index.executemany("DELETE FROM sightings WHERE id = ? AND state = ?", lost)
        index.forget_listing()
        if any(state == ACCEPTED for _, state in lost) or not workspace.catalog.exists():
            index.mark_catalog_stale()
        index.set_fact("incarnation", secrets.token_hex(8))
        store.write(OWNER, owner_mark(index))
    if source := workspace.folder_of(workspace.settings.storage.source):
        source.mkdir(parents=True, exist_ok=True)
    return workspace
