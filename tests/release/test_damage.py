"""Each kind of file is deleted, emptied, cut and garbled. The next run repairs it, or stops with the cause and the fix.

The workspace is the one that 0.1.0 made, because it is small and has a history.
"""

import json
import random
import shutil
import sqlite3
from contextlib import closing

import pytest
from commands import idpad
from release.stored import FIRST, SECOND, ask, call, published_model, quiet_run

from idpad.errors import IdpadError
from idpad.operations.changes import changing, prepare
from idpad.operations.creation import change_settings
from idpad.serving.model_store import ModelStore
from idpad.storage.store import open_store
from idpad.workspace import Workspace

pytestmark = pytest.mark.xdist_group("damage")

REPAIRED = [
    *(".idpad/index.sqlite", ".idpad/*.json", ".idpad/spool/*"),
    *("registry/ledger.jsonl", "registry/ledger.mirror.jsonl", "registry/champion.json", "registry/data/*"),
    *(f"registry/models/{SECOND}/*.onnx", f"registry/models/{FIRST}/bundle.json"),
    *("data/catalog.parquet", "data/catalog.parquet.dvc", "data/packs/*.zip", "data/packs/*.dvc"),
    *(".dvc/cache/files/md5/*/*", ".dvc/tmp/rwlock", "dvc.lock", "manifests.dvc", ".gitignore", ".git/index"),
    *("remote/idpad/index.sqlite", "remote/idpad/history.bundle", "remote/idpad/registry/ledger.jsonl"),
    *("remote/idpad/owner", f"remote/idpad/registry/models/{SECOND}/*", "remote/idpad/registry/data/*"),
    *("published/champion.json", f"published/models/{SECOND}/*"),
]
MAY_STOP = [".git/HEAD", ".git/refs/heads/main", ".git/refs/tags/*", ".dvc/config", "dvc.yaml"]


def damage(path, how, rng):
    content = path.read_bytes()
    path.unlink()
    if how != "delete":
        at = rng.randrange(len(content))
        garbled = content[:at] + bytes(byte ^ 0xD5 for byte in content[at : at + 8]) + content[at + 8 :]
        path.write_bytes({"empty": b"", "cut": content[:at], "garble": garbled}[how])


def what_matters(root):
    """What cannot be rebuilt, read without idpad where that is possible."""
    found = {"published": ModelStore(open_store(root / "published")).bundle(published_model(root)).contents.model}
    for name in (".idpad/index.sqlite", "remote/idpad/index.sqlite"):
        with closing(sqlite3.connect(root / name)) as index:
            found[name] = [sorted(index.execute(f"SELECT * FROM {table}")) for table in ("splits", "erased", "uses")]
    for pattern in (
        "**/ledger.jsonl",
        "**/registry/models/*/*",
        "**/registry/data/*",
        "data/*.parquet",
        "data/*/*.zip",
    ):
        found |= {str(path.relative_to(root)): hash(path.read_bytes()) for path in root.glob(pattern)}
    return found


@pytest.fixture
def root(root):
    (root / ".dvc/tmp").mkdir(exist_ok=True)
    (root / ".dvc/tmp/rwlock").write_text("{}")
    quiet_run(root)
    return root


@pytest.mark.parametrize("how", ["delete", "empty", "cut", "garble"])
def test_each_kind_of_file_is_repaired_and_no_good_copy_is_lost(root, tmp_path, how):
    rng, before = random.Random(how), what_matters(root)
    for pattern in REPAIRED:
        if not (paths := sorted(root.glob(pattern))):
            assert pattern == ".dvc/tmp/rwlock"
            continue
        damage(rng.choice(paths), how, rng)
        quiet_run(root)
        assert what_matters(root) == before, pattern

    for pattern in MAY_STOP:
        path = rng.choice(sorted(root.glob(pattern)))
        good = path.read_bytes()
        damage(path, how, rng)
        message = ""
        try:
            quiet_run(root)
        except IdpadError as error:
            message = str(error)
            path.write_bytes(good)
        assert not message or "idpad recover" in message or "delete it" in message, pattern
    assert what_matters(root) == before
    for command in ("withdraw", "confirm"):
        ask(root, command, ask(root, "batches")[0]["batch"])

    call("recover", tmp_path / "new", "--remote", root / "remote", "--yes")
    assert ask(tmp_path / "new", "history") == ask(root, "history")
    for version in {entry["data_version"] for entry in ask(root, "history")}:
        assert ask(tmp_path / "new", "restore", version)["images"]


def test_a_rollback_survives_the_loss_of_the_ledgers_last_byte_and_of_its_last_line(root):
    ask(root, "rollback", "--yes")
    ledger = root / "registry/ledger.jsonl"
    whole = ledger.read_bytes()
    for cut in (whole[:-1], b"".join(whole.splitlines(keepends=True)[:-1])):
        for copies in ([ledger], [ledger, root / "registry/ledger.mirror.jsonl"]):
            for path in copies:
                path.write_bytes(cut)
            quiet_run(root)
            assert (published_model(root), ledger.read_bytes()) == (FIRST, whole)


def test_a_ledger_that_lost_a_rollback_everywhere_stops_the_run(root):
    before = (root / "registry/ledger.jsonl").read_bytes()
    ask(root, "rollback", "--yes")
    (root / "registry/ledger.mirror.jsonl").unlink()
    for folder in ("registry", "remote/idpad/registry"):
        (root / folder / "ledger.jsonl").write_bytes(before)
    with pytest.raises(IdpadError, match="has lost entries"):
        quiet_run(root)
    assert published_model(root) == FIRST


def test_a_damaged_index_with_unpushed_changes_is_not_silently_replaced(root):
    workspace = Workspace(root)
    with changing(workspace):
        prepare(workspace)
        with closing(sqlite3.connect(workspace.index)) as index, index:
            index.execute("UPDATE batches SET standing = 'withdrawn'")
    good = (root / "remote/idpad/index.sqlite").read_bytes()
    content = workspace.index.read_bytes()
    workspace.index.write_bytes(content[:8192] + bytes(4096) + content[12288:])
    with pytest.raises(IdpadError, match="may lack its last changes"):
        quiet_run(root)
    assert (root / "remote/idpad/index.sqlite").read_bytes() == good


def test_a_pack_that_is_damaged_everywhere_loses_only_its_damaged_image_which_is_read_again(root):
    images, pack = (
        ask(root, "status")["images"],
        max(root.glob("data/packs/*.zip"), key=lambda path: path.stat().st_size),
    )
    content = pack.read_bytes()
    copies = [path for path in root.rglob("*") if path.is_file() and path.read_bytes() == content]
    for path in copies:
        path.unlink()
        path.write_bytes(content[:5000] + b"rot" + content[5003:])
    quiet_run(root)
    assert (len(copies), [path for path in copies if path.exists()]) == (2, [])
    assert ask(root, "restore", ask(root, "status")["data_version"])["images"] == images


def test_a_champion_that_only_servers_still_have_is_restored_from_there(root):
    for path in root.glob(f"**/registry/models/{SECOND}/source.onnx"):
        path.write_bytes(b"rot")
    quiet_run(root)
    assert len({path.read_bytes() for path in root.glob(f"**/{SECOND}/source.onnx")}) == 1


def test_an_emptied_remote_is_reported_and_filled_again(root, tmp_path):
    assert "lost files" not in ask(root, "status")["warnings"]["not_backed_up"]
    shutil.rmtree(root / "remote")
    assert "lost files" in ask(root, "status")["warnings"]["not_backed_up"]
    quiet_run(root)
    call("recover", tmp_path / "new", "--remote", root / "remote", "--yes")
    assert (
        ask(tmp_path / "new", "restore", ask(root, "status")["data_version"])["images"] == ask(root, "status")["images"]
    )


@pytest.mark.parametrize("name", ["index.sqlite", "history.bundle", "registry/ledger.jsonl"])
def test_recover_refuses_a_damaged_backup_and_leaves_the_owner(root, tmp_path, name):
    ask(root, "rollback", "--yes")
    damage(root / "remote/idpad" / name, "garble", random.Random(0))
    refusal = call("recover", tmp_path / "new", "--remote", root / "remote", "--yes", status=1).err
    assert f"{name} is missing or damaged" in refusal
    assert not list(tmp_path.glob("new/*"))
    quiet_run(root)


def test_a_night_rebuilds_every_damaged_result_with_settings_left_out(root):
    rng = random.Random(0)
    for pattern in (".idpad/cache/*", "manifests/**/*.*", "candidate/**/*.*", "dvc.lock"):
        for path in sorted(root.glob(pattern)):
            damage(path, rng.choice(["delete", "empty", "cut", "garble"]), rng)
    (root / ".dvc/tmp/rwlock").write_text("")
    change_settings(root / "params.yaml", {"gate": {"max_latency_ms": 5000}})
    params = (root / "params.yaml").read_text()
    (root / "params.yaml").write_text("".join(line for line in params.splitlines(True) if "seed:" not in line))
    done = idpad("run", "-w", root, "--json", status=None)
    assert done.status in (0, 3), done.err
    assert json.loads((root / "candidate/metrics.json").read_text())
