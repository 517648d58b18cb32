"""A workspace holds each image once."""

import shutil

import pytest
from commands import dvc
from release.stored import call, quiet_run

from idpad.operations import erasure
from idpad.storage.folder import FolderStore
from idpad.storage.store import StoreError

pytestmark = pytest.mark.xdist_group("damage")


def holders(folder, image):
    """The first two parts of the path of each file that holds the image, outside the source."""
    content = image.read_bytes()
    paths = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and content in path.read_bytes()]
    return sorted("/".join(path.parts[:2]) for path in paths if path.parts[0] != "inbox")


def images(root):
    return sorted(root.glob("inbox/production/**/images/*.jpg"))


def test_cached_packs_go_once_the_remote_has_them_and_new_packs_are_never_cached(root, tmp_path, monkeypatch):
    old = images(root)[0]
    shutil.rmtree(root / "remote/files")
    for pack in root.glob("data/packs/*.zip"):
        pack.write_bytes(b"rot")

    def refuse(*arguments):
        raise StoreError("The remote is full.")

    with monkeypatch.context() as patch:
        patch.setattr(FolderStore, "write", refuse)
        with pytest.raises(StoreError):
            quiet_run(root)
    assert holders(root, old) == [".dvc/cache", "data/packs"]

    (root / "inbox/production/print").mkdir(exist_ok=True)
    new = shutil.copy(next(tmp_path.glob("captures/**/*.jpg")), root / "inbox/production/print/new.jpg")
    quiet_run(root)
    assert holders(root, old) == holders(root, new) == ["data/packs", "remote/files"]

    for pack in root.glob("data/packs/*.zip"):
        pack.unlink()
    dvc(root, "pull", *root.glob("data/packs/*.dvc"))
    assert holders(root, new) == [".dvc/cache", "data/packs", "remote/files"]


def test_a_cache_outside_the_workspace_keeps_its_packs(root, tmp_path):
    shutil.move(root / ".dvc/cache", tmp_path / "shared")
    (root / ".dvc/config.local").write_text(f"[cache]\ndir = {tmp_path / 'shared'}\n")
    quiet_run(root)
    assert holders(tmp_path / "shared", images(root)[0]) == ["files/md5"]


def test_an_erasure_that_is_killed_after_it_replaced_a_pack_needs_no_other_copy_of_that_pack(root, monkeypatch):
    quiet_run(root)
    shutil.rmtree(root / "remote/files")
    erased, kept = images(root)[:2]

    def kill(*arguments):
        raise StoreError("Killed.")

    with monkeypatch.context() as patch:
        patch.setattr(erasure, "record_version", kill)
        call("erase", "--image", erased, "--yes", "-w", root, status=1)
    quiet_run(root)
    assert (holders(root, erased), holders(root, kept)) == ([], ["data/packs", "remote/files"])
