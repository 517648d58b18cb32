"""Copies a workspace to its remote. A file is verified before it is sent, and never replaces a better copy.

DVC's objects are sent in DVC's layout, so `dvc pull` reads them. `dvc push` is not used: it would send the user's own
files too, and it neither verifies what it sends nor replaces what is damaged on the remote.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ..dataset.index import DamagedIndexError, Index, open_index
from ..dataset.index.copies import count_changes, is_consistent, with_checksum
from ..dataset.index.erasures import PURGED_OBJECTS
from ..dataset.pack_contents import toc_of
from ..dataset.packs import request_check
from ..errors import IdpadError
from ..parallel import map_threads
from ..registry.models import Registry
from ..storage.dvc_objects import md5, object_key
from ..storage.git import TAG_PREFIX, GitError
from ..storage.store import StoreError, read_if_present
from ..workspace import Workspace
from .ownership import INDEX, check_not_behind, claim_remote
from .remote_status import LEDGER
from .state import Pushed, RemoteFile, now
from .stored_files import PREFIX, StoredFile, read_if_exists, stored_files

HISTORY = f"{PREFIX}history.bundle"
UPLOAD_THREADS = 2
"""Each holds a whole pack in memory."""


class LostPacksError(StoreError):
    """All else was pushed."""


def push(workspace: Workspace) -> None:
    """Send what the remote lacks, or holds damaged."""
    pushed, tags = last_push(workspace), _remote_tags(workspace)
    known = {key: file for key, file in pushed.files.items() if tags.get(key) == file.tag}
    files = {file.key: file for file in stored_files(workspace)}
    with open_index(workspace.index) as index:
        claim_remote(index, workspace.remote)
        changes, commit = count_changes(workspace.index), workspace.git.head()
        if INDEX not in known:
            check_not_behind(index, workspace.remote, pushed.index_changes_sent or changes)
        # A remote that was out of reach during an erasure, and is back, still holds the erased packs.
        erased = {key for name in index.to_do(PURGED_OBJECTS) or () if (key := object_key(name)) in tags} - files.keys()
        # The index comes after the packs and before all that depends on its splits. The ledger comes last.
        unknown = [file for key, file in files.items() if key not in known]
        digests = map_threads(lambda file: _upload(workspace, file, tags, pushed), unknown, "Pushing", UPLOAD_THREADS)
        sent = {file.key: digest for file, digest in zip(unknown, digests, strict=True) if digest}
        if INDEX not in known or changes != pushed.index_changes:
            pushed.index_changes_sent = changes
            pushed.write(workspace)
            sent[INDEX] = _upload_index(workspace, index)
    if HISTORY not in known or commit != pushed.commit:
        sent[HISTORY] = _upload_history(workspace, tags)
    ledger = Registry(workspace.registry).ledger.content()
    if ledger and (LEDGER not in known or known[LEDGER].md5 != md5(ledger)):
        sent[LEDGER] = upload_ledger(workspace, read_if_present(workspace.remote, LEDGER))
    if sent:
        tags = _remote_tags(workspace)
        kept = {key: file for key, file in known.items() if key in files or key in (INDEX, HISTORY, LEDGER)}
        _delete_from_cache(workspace, pushed.files.keys() - files.keys(), known)
        pushed.files = kept | {key: RemoteFile(tags[key], digest) for key, digest in sent.items()}
        pushed.time, pushed.commit, pushed.index_changes = now().replace(microsecond=0), commit, changes
        pushed.write(workspace)
    _delete_spares(workspace, files.values(), known.keys() | sent.keys())
    for key in erased:
        workspace.remote.purge(key)
    if erased:
        workspace.remote.purge_history(INDEX)
    if lost := [file for file in unknown if file.dropped and file.key not in sent]:
        raise _lost_packs(workspace, lost, tags)


def last_push(workspace: Workspace) -> Pushed:
    pushed, url = Pushed.read(workspace), workspace.remote.url
    return pushed if pushed and pushed.remote == url else Pushed(remote=url)


def is_pushed(workspace: Workspace) -> bool:
    """Whether the remote still holds all that the last push left there, and nothing has changed here since."""
    pushed, tags = last_push(workspace), _remote_tags(workspace)
    ledger = Registry(workspace.registry).ledger.content()
    return (
        (pushed.commit, pushed.index_changes) == (workspace.git.head(), count_changes(workspace.index))
        and (not ledger or (LEDGER in pushed.files and pushed.files[LEDGER].md5 == md5(ledger)))
        and all(tags.get(key) == file.tag for key, file in pushed.files.items())
    )


def upload_ledger(workspace: Workspace, theirs: bytes | None) -> str:
    """Needs no lock on the workspace. Entries that only `theirs`, the remote's copy, has are kept."""
    if (best := Registry(workspace.registry).ledger.content(theirs or b"")) != theirs:
        workspace.remote.replace(LEDGER, best, theirs)
    return md5(best)


def _lost_packs(workspace: Workspace, lost: list[StoredFile], tags: Mapping[str, str]) -> LostPacksError:
    for file in lost:
        if file.key in tags:
            request_check(file.copies[0])
    return LostPacksError(
        f"{len(lost):,} packs that were dropped from this disk are missing or damaged on the remote, such as "
        f"{workspace.remote.url}{lost[0].key}. If storage.remote has changed, copy files/ from the earlier remote. "
        f"Otherwise restore them from a backup. If there is none, delete {toc_of(lost[0].copies[0])} and run again."
    )


def _remote_tags(workspace: Workspace) -> dict[str, str]:
    return {each.key: each.tag for prefix in ("files/", PREFIX) for each in workspace.remote.entries(prefix)}


def _upload(workspace: Workspace, file: StoredFile, tags: Mapping[str, str], pushed: Pushed) -> str | None:
    """The file's MD5 once the remote holds it intact. None if there is no intact copy anywhere."""
    if file.key in tags and file.is_intact(content := read_if_present(workspace.remote, file.key), pushed.files):
        return md5(content or b"")
    for content in map(read_if_exists, [*file.copies, *file.spares]):
        if content is not None and file.is_intact(content, pushed.files):
            workspace.remote.write(file.key, content)
            return md5(content)
    return None


def _upload_index(workspace: Workspace, index: Index) -> str:
    if not is_consistent(index):
        raise DamagedIndexError(f"{workspace.index} is damaged, so it was not pushed. Run again to have it checked.")
    content = index.serialize()
    workspace.remote.write(INDEX, with_checksum(content))
    return md5(content)


def _upload_history(workspace: Workspace, tags: Mapping[str, str]) -> str:
    data_tags = f"refs/tags/{TAG_PREFIX}*"
    with TemporaryDirectory(dir=workspace.private) as folder:
        bundle = Path(folder, "history.bundle")
        if HISTORY in tags:
            # Take back any data version whose tag was lost here. A damaged bundle has none to give.
            bundle.write_bytes(workspace.remote.read(HISTORY))
            with suppress(GitError):
                workspace.git.write(
                    "fetch", "--quiet", "--no-write-fetch-head", str(bundle), f"{data_tags}:{data_tags}"
                )
        workspace.git.run("bundle", "create", "--quiet", str(bundle), "HEAD", f"--glob={data_tags}")
        workspace.remote.write(HISTORY, content := bundle.read_bytes())
    return md5(content)


def _delete_spares(workspace: Workspace, files: Iterable[StoredFile], on_remote: set[str]) -> None:
    """Delete a pack from DVC's cache if the remote holds it intact, and so does the workspace unless dropped."""
    if workspace.dvc.shares_cache:
        return
    for file in files:
        spares, path = [spare for spare in file.spares if spare.exists()], file.copies[0]
        # With the user's `cache.type`, 0.1.0 may have made the pack a link to the cached copy.
        if not spares or file.key not in on_remote or path.is_symlink():
            continue
        if file.dropped or file.is_intact(read_if_exists(path), {}):
            for spare in spares:
                spare.unlink()


def _delete_from_cache(workspace: Workspace, unused: set[str], on_remote: Mapping[str, RemoteFile]) -> None:
    """Delete idpad's objects of earlier nights from DVC's cache. `dvc gc` would delete other people's too."""
    objects = [key for key in unused if key in on_remote and not key.startswith(PREFIX)]
    # A broken .dvc file of the user's is no reason to fail a run. The objects then stay.
    with suppress(IdpadError):
        in_use = {name[:32] for name in workspace.dvc.objects_in_use()} if objects else set()
        for key in objects:
            if on_remote[key].md5 not in in_use:
                (workspace.dvc.cache / key).unlink(missing_ok=True)
