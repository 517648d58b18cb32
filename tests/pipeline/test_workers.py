"""Two Dask workers and two training processes, on loopback, against one process."""

import os
import shutil
import sys

import pandas as pd
import pytest
import safetensors.numpy
from commands import IDPAD, deliver, dvc
from servers import free_port

from idpad.dataset.catalog import read_catalog
from idpad.dataset.index import open_index
from idpad.dataset.packs import Packs
from idpad.errors import IdpadError
from idpad.files import sha256
from idpad.ingest.inspection import inspect_image
from idpad.ingest.source import ingest_source
from idpad.operations.creation import change_settings
from idpad.registry.models import Registry
from idpad.stages import inference
from idpad.stages.image_sources import Address
from idpad.stages.inference import score_images
from idpad.stages.intake import Measure, measure_on_dask
from idpad.stages.shards import SHARD_IMAGES, Task, _run_shard, _Shard, run_on_dask
from idpad.workspace import Workspace

pytestmark = pytest.mark.xdist_group("story")


@pytest.fixture
def dask():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


def on_dask(root, dask):
    change_settings(root / "params.yaml", {"compute": {"dask": dask.scheduler.address}})
    return Workspace(root)


def test_dask_workers_decode_and_score_as_this_machine_does_and_finished_shards_are_kept(story, dask, monkeypatch):
    workspace = on_dask(story.rewind(1), dask)
    images = read_catalog(workspace.catalog).head(3 * SHARD_IMAGES)
    bundle = Registry(workspace.registry).bundle(story.first)

    def scores():
        shutil.rmtree(workspace.cache, ignore_errors=True)
        return score_images(workspace, bundle, images).drop(columns="milliseconds")

    def forget_results():
        shutil.rmtree(workspace.results)

    with monkeypatch.context() as local:
        local.setattr(inference, "wants_dask", lambda *_: False)
        forget_results()
        expected = scores()
    forget_results()

    def cut_short(*arguments):
        yield next(shards := run_on_dask(*arguments))
        shards.close()
        raise KeyboardInterrupt

    sent = []
    monkeypatch.setattr(Packs, "read", lambda *_: pytest.fail("An image was read here."))
    monkeypatch.setattr(inference, "run_on_dask", cut_short)
    with pytest.raises(KeyboardInterrupt):
        scores()
    monkeypatch.setattr(inference, "run_on_dask", lambda *given: sent.extend(given[2]) or run_on_dask(*given))
    pd.testing.assert_frame_equal(scores(), expected)
    assert [image for image, _ in sent] == images.index[SHARD_IMAGES:].tolist()
    assert not list(workspace.remote.entries("idpad/jobs/"))

    new = deliver(
        workspace.root / "inbox/production/new", subjects=SHARD_IMAGES + 1, first_subject=900, labels=("print",)
    )
    with open_index(workspace.index) as index:
        ingest_source(index, workspace.settings, workspace.store("inbox"), workspace.spool)
        waiting = index.unmeasured_images()
        gone = next(new.rglob("*.jpg"))
        content = gone.read_bytes()
        gone.write_bytes(b"replaced since it was downloaded")
        measure_on_dask(workspace, index)
        assert list(index.unmeasured_images()) == [sha256(content)]
        other = next(image for image in waiting if image != sha256(content))
        stored = index.column("SELECT signature FROM images WHERE image = ?", other)
    assert stored == [inspect_image((workspace.spool / other).read_bytes()).signature]


def test_a_scheduler_that_does_not_answer_is_named(story):
    from dask import config

    change_settings((root := story.rewind(1)) / "params.yaml", {"compute": {"dask": f"tcp://127.0.0.1:{free_port()}"}})
    with (
        config.set({"distributed.comm.timeouts.connect": "0.2s"}),
        pytest.raises(IdpadError, match="No Dask scheduler"),
    ):
        next(run_on_dask(Workspace(root), Measure(), [], None))


def test_two_training_processes_take_the_same_steps_as_one(story, monkeypatch):
    root = story.rewind(1)
    monkeypatch.setenv("PATH", f"{os.path.dirname(IDPAD)}{os.pathsep}{os.environ['PATH']}")  # noqa: PTH120
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")

    def weights(steps, torchrun=()):
        changes = {"source": {"epochs": 1, "epoch_steps": steps}, "compute": {"torchrun": list(torchrun)}}
        change_settings(root / "params.yaml", changes)
        dvc(root, "repro", "--force", "--single-item", "train@source")
        return safetensors.numpy.load_file(root / "candidate/source/weights.safetensors")["close.head.weight"].ravel()

    start, alone = weights(1), weights(8)
    shared = weights(8, torchrun=["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"])
    assert 0 < ((shared - alone) ** 2).sum() < 0.01 * ((alone - start) ** 2).sum()


def test_a_worker_that_cannot_read_the_remote_leaves_its_shard_to_this_machine(tmp_path):
    task = Task("image", None, Address.of_uri(__file__), {})
    assert _run_shard(_Shard(str(tmp_path / "absent"), "0" * 64, [task])) == []
