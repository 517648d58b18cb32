"""Rebuilds a lost workspace from its remote."""

import secrets
import shutil
from collections.abc import Callable
from pathlib import Path

from ..dataset.index import open_index
from ..dataset.index.copies import open_copy, verified_copy, with_checksum
from ..dataset.index.erasures import IMAGES_TO_REMOVE
from ..dataset.pack_contents import contents_of
from ..dataset.packs import list_packs
from ..errors import IdpadError, InputError
from ..files import write_atomically
from ..registry.models import Registry
from ..storage.git import GitError
from ..storage.store import Store, open_store, read_if_present
from ..workspace import Workspace
from . import repair
from .backup import HISTORY, LEDGER
from .creation import change_settings, connect
from .overview import write_index_page
from .ownership import INDEX, OWNER, live_owner, owner_mark, record_location
from .stored_files import stored_files


def recover(root: Path, remote: str, confirm: Callable[[Path | None], None]) -> Workspace:
    """The new workspace takes over the remote, after which the old one can neither push nor publish.

    `confirm` is called first, with the old workspace's folder if that is seen to be still in use. It may raise.
    """
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise InputError(f"{root} is not an empty folder. Name a new one.")
    store = open_store(remote)
    history, copy = (read_if_present(store, key) for key in (HISTORY, INDEX))
    if history is None and copy is None:
        raise InputError(f"{store.url} holds no idpad backup. Give the storage.remote of the lost workspace.")
    if not (content := verified_copy(copy)):
        raise _damaged(store, INDEX)
    with open_copy(content) as theirs:
        confirm(live_owner(theirs))
    workspace = Workspace(root)
    try:
        _rebuild(workspace, store, history or b"", content)
    except BaseException:
        for path in list(workspace.root.glob("*")):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        raise
    with open_index(workspace.index) as index:
        with index:
            index.set_fact("incarnation", secrets.token_hex(8))
        record_location(index, workspace.root)
        store.write(OWNER, owner_mark(index))
        store.write(INDEX, with_checksum(index.serialize()))
    write_index_page(workspace)
    return workspace


def _rebuild(workspace: Workspace, store: Store, history: bytes, index_content: bytes) -> None:
    workspace.private.mkdir(mode=0o700, parents=True)
    write_atomically(bundle := workspace.private / "history.bundle", history)
    workspace.git.run("init", "--quiet", "--initial-branch=main")
    try:
        workspace.git.run("pull", "--quiet", "--tags", str(bundle), "HEAD")
    except GitError:
        raise _damaged(store, HISTORY) from None
    bundle.unlink()
    change_settings(workspace.params, {"storage": {"remote": store.url.rstrip("/")}})
    connect(workspace)
    registry, ledger = Registry(workspace.registry), read_if_present(store, LEDGER)
    registry.restore_ledger(ledger or b"")
    judged = workspace.git.run("log", "--format=%s", "--grep=^Candidate .*: promoted$")
    if registry.ledger.content() != (ledger or b"") or (judged and not ledger):
        raise _damaged(store, LEDGER)
    write_atomically(workspace.index, index_content)
    repair.restore_files(workspace, stored_files(workspace))
    workspace.git.commit("Recover the workspace from its remote")
    with open_index(workspace.index) as index:
        # After an interrupted erasure the history may still name the old packs.
        blocked = index.blocked()
        packed = (image for pack in list_packs(workspace.packs) for image in contents_of(pack).images)
        if erased := [image for image in packed if blocked and index.keyed(image) in blocked]:
            with index:
                index.add_to_do(IMAGES_TO_REMOVE, erased)
        # Quarantined images were never pushed, and the index may be ahead of the packs and the catalog.
        repair.forget_lost_images(workspace, index, everywhere=True)
        repair.check_catalog(workspace, index)
    if source := workspace.folder_of(workspace.settings.storage.source):
        source.mkdir(mode=0o700, parents=True, exist_ok=True)


def _damaged(store: Store, key: str) -> IdpadError:
    return IdpadError(
        f"{store.url}{key} is missing or damaged. If the workspace still exists, `idpad run` there repairs it. "
        "Otherwise restore an earlier version of that object."
    )
