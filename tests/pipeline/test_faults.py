"""SIGKILL and a full disk, all through one run and one erasure. Each attempt is struck further on than the last."""

import json
import os
from pathlib import Path

import pandas as pd
import psutil
import pytest
from commands import MARKER, deliver, dvc, git, idpad, init_tiny
from servers import wait_until

from idpad.dataset.pack_contents import contents_of
from idpad.files import sha256
from idpad.registry.models import Registry
from idpad.serving.model_store import ModelStore
from idpad.storage.store import open_store

pytestmark = pytest.mark.xdist_group("faults")

KILL, FULL = "kill", "full disk"
RUN = [
    (r"rename .*/spool/", 30, KILL),
    (r"rename .*/spool/", 40, FULL),
    (r"open .*data_docs/index.html", 1, KILL),
    (r"rename .*/packs/\w+.zip", 1, FULL),
    (r"remove .*/spool/\w", 20, KILL),
    (r"rename .*/data/catalog.parquet$", 1, KILL),
    (r"open .*rwlock$", 1, KILL),
    (r"rename .*zip.dvc$", 1, KILL),
    (r"Popen .*'commit'.*Data version", 1, KILL),
    (r"Popen .*'tag', 'data-", 1, KILL),
    (r"rename .*/remote/files/", 1, KILL),
    (r"rename .*/remote/idpad/history.bundle", 1, KILL),
    (r"rename .*/manifests/source/plan.json", 1, KILL),
    (r"open .*manifests.dvc$", 1, KILL),
    (r"rename .*cards/source.parquet", 1, KILL),
    (r"open .*dvc.lock$", 1, KILL),
    (r"rename .*checkpoint-", 2, KILL),
    (r"rename .*/candidate/source/outcome.json", 1, KILL),
    (r"rename .*/candidate/bundle/bundle.json", 1, KILL),
    (r"rename .*/registry/models/files/\w+", 2, KILL),
    (r"rename .*pad/registry/ledger.jsonl$", 1, KILL),
    (r"rename .*/registry/champion.json", 1, KILL),
    (r"rename .*/remote/idpad/registry/ledger.jsonl", 1, KILL),
    (r"rename .*/published/models/files/\w+", 2, KILL),
    (r"rename .*/published/champion.json", 1, KILL),
]
ERASURE = [
    (r"rename .*/packs/\w+.zip", 1, KILL),
    (r"remove .*/packs/\w+.zip.dvc", 1, KILL),
    (r"remove .*/packs/\w+.zip$", 1, KILL),
    (r"rename .*/cache/quads-", 1, KILL),
    (r"open .*catalog.parquet.dvc$", 1, KILL),
    (r"Popen .*'commit'.*Data version", 1, KILL),
    (r"rename .*/remote/idpad/index.sqlite", 1, KILL),
    (r"remove .*/remote/files/md5/\w+/\w", 1, KILL),
]


def orphans(plan):
    processes = psutil.process_iter(["environ"])
    return [process for process in processes if (process.info["environ"] or {}).get("SABOTAGE") == str(plan)]


def sabotage(root, plan, points, commands):
    """Run the commands, the last one again and again, until one ends by itself."""
    plan.write_text(json.dumps(points))
    paths = filter(None, [str(Path(__file__).with_name("saboteur")), os.environ.get("PYTHONPATH")])
    environment = os.environ | {"SABOTAGE": str(plan), "PYTHONPATH": os.pathsep.join(paths)}
    said = ""
    for attempt in range(len(points) + 1):
        outcome = idpad(*commands[min(attempt, len(commands) - 1)], "-w", root, env=environment, status=None)
        said += outcome.err
        wait_until(lambda: not orphans(plan), 10)
        for models in (Registry(root / "registry"), ModelStore(open_store(root / "published"))):
            if champion := models.champion():
                models.bundle(champion)
        if outcome.status == 0:
            break
        assert outcome.status == -9 or "Nothing is lost: free some space" in outcome.err, outcome.err
    assert outcome.status == 0
    assert [point for number, point in enumerate(points) if not Path(f"{plan}.{number}").exists()] == []
    return said


def packed(root):
    return sorted(image for pack in (root / "data/packs").glob("*.zip") for image in contents_of(pack).images)


def test_kills_and_a_full_disk_across_a_run_a_promotion_and_an_erasure(tmp_path):
    assert sum(how == KILL for *_, how in RUN + ERASURE) >= 30
    root = init_tiny(tmp_path / "pad")
    folder = deliver(root / "inbox/production/first")
    labels = pd.read_csv(folder / "labels.csv")
    labels.index = [sha256((folder / path).read_bytes()) for path in labels["path"]]

    said = sabotage(root, tmp_path / "run", RUN, [["run"]])
    assert "source: resuming after epoch 1" in said
    assert packed(root) == pd.read_parquet(root / "data/catalog.parquet").index.tolist() == sorted(labels.index)
    (entry,) = Registry(root / "registry").ledger.entries()
    assert (entry.event, ModelStore(open_store(root / "published")).champion()) == ("promoted", entry.model)
    assert (git(root, "status", "--porcelain"), git(root, "tag").split()) == ("", [f"data-{entry.data_version}"])
    dvc(root, "fetch")  # idpad keeps packs out of DVC's cache.
    assert "up to date" in dvc(root, "status")
    assert "in sync" in dvc(root, "status", "--cloud")

    subject = f"{MARKER}-00003"
    sabotage(root, tmp_path / "erasure", ERASURE, [["erase", subject, "--yes"], ["quarantine", "--recheck"]])
    kept = sorted(labels.index[labels["subject"] != subject])
    assert packed(root) == pd.read_parquet(root / "data/catalog.parquet").index.tolist() == kept
    assert [entry.event for entry in Registry(root / "registry").ledger.entries()] == ["promoted", "erased"]
    traces = [subject.encode(), *((folder / path).read_bytes()[2000:2100] for path in labels.drop(kept)["path"])]
    files = [path for path in root.rglob("*") if path.is_file() and folder not in path.parents]
    assert [path for path in files if any(trace in path.read_bytes() for trace in traces)] == []
    assert git(root, "status", "--porcelain") == ""
