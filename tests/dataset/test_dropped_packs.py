"""Packs that only the remote holds."""

import shutil
import zipfile
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from commands import git
from pictures import jpeg, put
from prefect import Task
from release.stored import ask, call, quiet_run

from idpad.dataset import packs
from idpad.dataset.index import open_index
from idpad.dataset.index.erasures import Selection
from idpad.dataset.pack_contents import DamagedPackError, contents_of, toc_of
from idpad.dataset.pack_pointers import remote_key
from idpad.dataset.packs import list_packs, open_packs
from idpad.errors import IdpadError
from idpad.files import sha256
from idpad.flows.run import ingest_night
from idpad.ingest import space
from idpad.ingest.requests import AddRequest
from idpad.operations import backup, erasure
from idpad.operations.changes import changing, prepare
from idpad.operations.creation import change_settings
from idpad.operations.pack_space import drop_packs
from idpad.storage.folder import FolderStore
from idpad.storage.store import RefusedError
from idpad.tasks import ingest, maintenance
from idpad.workspace import Workspace

IMAGES = {sha256(jpeg(seed)): jpeg(seed) for seed in range(6)}
SIZE = max(map(len, IMAGES.values()))


@pytest.fixture(autouse=True)
def _small_packs_and_no_prefect(monkeypatch):
    monkeypatch.setattr(packs, "MAX_PACK_BYTES", 3 * SIZE)
    for module in (ingest, maintenance):
        for name, task in list(vars(module).items()):
            if isinstance(task, Task):
                monkeypatch.setattr(module, name, task.fn)


def changed(workspace, **sections):
    change_settings(workspace.params, sections)
    return Workspace(workspace.root)


def night(workspace, request=None):
    with changing(workspace):
        return ingest_night(workspace, request)[0]


def local(workspace):
    return sorted(workspace.packs.glob("*.zip"))


def readable(workspace):
    stored = open_packs(workspace)
    return {image: stored.read(image) for image in IMAGES if image in stored}


@pytest.fixture
def filled(workspace):
    put(workspace.root, {f"inbox/print/{seed}.jpg": seed for seed in range(6)})
    night(workspace)
    return workspace


@pytest.fixture
def small_disk(workspace, monkeypatch):
    """Room for five images, in the spool and the packs together. A folder remote takes none."""

    def usage(path):
        used = sum(file.stat().st_size for file in [*workspace.spool.glob("*"), *local(workspace)])
        return SimpleNamespace(free=space.RESERVED_BYTES + 5 * SIZE - used)

    monkeypatch.setattr(shutil, "disk_usage", usage)


@pytest.mark.parametrize("bucket", ["minio"], indirect=True)
@pytest.mark.usefixtures("small_disk")
def test_an_archive_larger_than_the_disk_is_ingested_read_erased_from_and_recovered(workspace, bucket, tmp_path):
    workspace = changed(workspace, storage={"remote": f"{bucket.url}/dvc"})
    put(workspace.root, {f"inbox/print/{seed}.jpg": seed for seed in range(6)})
    counts = night(workspace)
    assert (counts.accepted, counts.waiting, len(counts.batches)) == (6, 0, 3)
    assert (len(git(workspace.root, "tag").split()), git(workspace.root, "status", "--porcelain")) == (1, "")
    assert (local(workspace), readable(workspace)) == ([], IMAGES)

    ask(workspace.root, "erase", "--image", sha256(jpeg(0)), "--yes")
    kept = {image: content for image, content in IMAGES.items() if content != jpeg(0)}
    assert (local(workspace), readable(workspace)) == ([], kept)
    assert not any(jpeg(0) in content for _, content in bucket.every_version())

    call("recover", tmp_path / "new", "--remote", f"{bucket.url}/dvc", "--yes")
    assert (local(new := Workspace(tmp_path / "new")), readable(new)) == ([], kept)


@pytest.mark.usefixtures("small_disk")
def test_rounds_stop_if_no_pack_may_be_dropped_and_add_counts_each_image_once(workspace, tmp_path):
    folder = put(tmp_path / "more", {f"{seed}.jpg": seed for seed in range(6)})
    request = AddRequest([str(folder)], None, {"label": "print"})
    with pytest.raises(IdpadError) as stop:
        night(workspace, request)
    assert "put storage.remote on another disk" in str(getattr(stop.value, "error", stop.value))
    before = len(readable(workspace))

    counts = night(changed(workspace, disk={"max_packs_gb": 0}), request)
    assert (counts.accepted, counts.duplicates, readable(workspace)) == (6 - before, before, IMAGES)


@pytest.mark.usefixtures("small_disk")
def test_rounds_end_when_the_files_that_fit_cannot_be_read(workspace, monkeypatch):
    def read(store, key, *part):
        if key.endswith(".jpg"):
            raise RefusedError("Permission denied.")
        return original(store, key, *part)

    original = FolderStore.read
    monkeypatch.setattr(FolderStore, "read", read)
    put(workspace.root, {f"inbox/print/{seed}.jpg": seed for seed in range(6)})
    assert night(workspace).waiting == 6


def test_a_pack_is_dropped_only_if_the_remote_holds_it_intact_and_stays_dropped(filled):
    first, second = local(filled)
    (filled.root / "remote" / remote_key(first)).write_bytes(b"rot")
    put(filled.dvc.cache, {remote_key(second): second.read_bytes()})
    workspace = changed(filled, disk={"max_packs_gb": 0})
    drop_packs(workspace)
    assert local(workspace) == [first]

    quiet_run(changed(workspace, disk={"max_packs_gb": None}).root)
    assert (local(workspace), readable(workspace)) == ([first], IMAGES)
    assert not (workspace.dvc.cache / remote_key(second)).exists()
    toc_of(second).write_bytes(toc_of(second).read_bytes()[:-110])
    quiet_run(workspace.root)
    assert (local(workspace), readable(workspace)) == ([first, second], IMAGES)


def test_a_dropped_pack_that_is_lost_stops_the_run_and_one_that_is_damaged_is_salvaged(filled):
    drop_packs(workspace := changed(filled, disk={"max_packs_gb": 0}))
    copy = workspace.root / "remote" / remote_key(list_packs(workspace.packs)[0])
    content = copy.read_bytes()
    copy.unlink()
    with pytest.raises(IdpadError, match="dropped from this disk are missing"):
        night(workspace)

    copy.write_bytes(content[:500] + b"rot" + content[503:])
    with pytest.raises(DamagedPackError):
        readable(workspace)
    assert night(workspace).accepted == 1
    assert (copy.exists(), local(workspace), readable(workspace)) == (False, [], IMAGES)


def test_a_cached_copy_of_a_dropped_pack_repairs_a_remote_that_lost_it(filled):
    night(workspace := changed(filled, disk={"max_packs_gb": 0}))
    copy = workspace.root / "remote" / (key := remote_key(list_packs(workspace.packs)[0]))
    put(workspace.dvc.cache, {key: copy.read_bytes()})
    copy.unlink()
    night(workspace)
    assert readable(workspace) == IMAGES


def test_a_lost_pack_does_not_hold_up_the_purge_of_an_erased_image(filled):
    night(workspace := changed(filled, disk={"max_packs_gb": 0}))
    first, second = list_packs(workspace.packs)
    erased = contents_of(first).images[0]
    with open_index(workspace.index) as index:
        index.commit_erasure(erasure.select(workspace, index, Selection(image=erased)))
    (workspace.root / "remote" / remote_key(second)).unlink()
    with pytest.raises(backup.LostPacksError):
        erasure.finish_erasure(changed(workspace, disk={"max_packs_gb": None}))
    assert not any(IMAGES[erased] in path.read_bytes() for path in workspace.root.glob("remote/files/md5/*/*"))


def test_recovery_after_an_interrupted_erasure_keeps_the_other_images_of_a_dropped_pack(filled, tmp_path, monkeypatch):
    night(workspace := changed(filled, disk={"max_packs_gb": 0}))
    shutil.rmtree(workspace.root / "inbox/print")
    with open_index(workspace.index) as index:
        index.commit_erasure(erasure.select(workspace, index, Selection(image=sha256(jpeg(0)))))
    with monkeypatch.context() as killed, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        killed.setattr(backup, "_upload_history", Mock(side_effect=KeyboardInterrupt))
        erasure.finish_erasure(changed(workspace, disk={"max_packs_gb": None}))
    call("recover", tmp_path / "new", "--remote", workspace.root / "remote", "--yes")
    with changing(new := Workspace(tmp_path / "new")):
        prepare(new)
    assert readable(new) == {image: content for image, content in IMAGES.items() if content != jpeg(0)}
    assert not any(jpeg(0) in path.read_bytes() for path in workspace.root.glob("remote/files/md5/*/*"))


def test_rounds_leave_room_for_a_remote_on_the_same_disk(workspace, monkeypatch):
    def room():
        files = [*workspace.spool.glob("*"), *local(workspace), *workspace.root.glob("remote/files/md5/*/*")]
        return 8 * SIZE - sum(file.stat().st_size for file in files)

    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=space.RESERVED_BYTES + room()))
    put(workspace.root, {f"inbox/print/{seed}.jpg": seed for seed in range(6)})
    with pytest.raises(IdpadError, match="another disk"):
        night(workspace)
    assert 0 < len(readable(workspace)) <= 4


def test_the_contents_are_read_once_and_agree_with_zipfile_beyond_65535_images(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 2)  # The end of the file is then that of a pack of that many.
    pack = packs.write_pack(tmp_path, IMAGES, IMAGES.get)
    assert contents_of(pack).images == zipfile.ZipFile(pack).namelist()
    packs.Packs(tmp_path)
    monkeypatch.setattr(packs, "contents_of", None)
    assert {image: packs.Packs(tmp_path).read(image) for image in IMAGES} == IMAGES
