"""Nights with the default methods. The other pipeline tests fine-tune, and the demo runs the small preset."""

import json
import os
import shutil
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from commands import IDPAD, MARKER, TINY_DEFAULT, deliver, dvc, idpad, init_tiny

from idpad import Detector
from idpad.cli.score import score
from idpad.dataset.catalog import read_catalog
from idpad.dataset.index import open_index
from idpad.files import sha256
from idpad.ingest.source import ingest_source
from idpad.operations.disk import forget_old_captures
from idpad.operations.personal_data import remove_local_copies
from idpad.registry.models import Registry
from idpad.serving.bundle import ARRAYS
from idpad.serving.cascade import TEMPLATES
from idpad.serving.document_types import learn_document_types
from idpad.stages import captures
from idpad.stages.document_types import document_types
from idpad.stages.manifests import write_manifests
from idpad.stages.plans import TrainingPlan
from idpad.stages.warm_start import Parent, start_from
from idpad.synthesis.sets import COUNTRIES
from idpad.workspace import Workspace

pytestmark = pytest.mark.xdist_group("default methods")

LABELS = ("bona_fide", "print", "composite")


@pytest.fixture(scope="module")
def _first_night(_prefect, tmp_path_factory):
    folder = tmp_path_factory.mktemp("default")
    with patch.dict(os.environ, _prefect):
        root = init_tiny(folder / "pad", settings=TINY_DEFAULT | {"species": {"oled": "source"}})
        deliver(root / "inbox/production/first", subjects=36, labels=LABELS)
        assert idpad("run", "-w", root, "--json").json["verdict"] == "promoted"
    return shutil.move(root, folder / "night-1")


@pytest.fixture
def root(_first_night):
    """The workspace after its first night, at the same path."""
    yield shutil.copytree(_first_night, _first_night.with_name("pad"))
    shutil.rmtree(_first_night.with_name("pad"))


def features(root):
    return {path: path.stat().st_mtime_ns for path in root.glob(".idpad/results/*/*") if path.stat().st_size > 3000}


def changed_networks(root, model):
    registry = Registry(root / "registry")
    before, after = (registry.contents(each).checksums for each in (registry.ledger.entries()[0].model, model))
    return {name for name in ("source", "border", "features") if before[f"{name}.onnx"] != after[f"{name}.onnx"]}


def checks(night):
    return {check["name"]: check for check in night["checks"]}


def test_onboarding_embeds_only_the_new_images_and_erasure_reaches_the_features(root, tmp_path):
    before = features(root)
    new = deliver(
        tmp_path / "new", subjects=5, first_subject=200, frames=2, countries=COUNTRIES[3:4], labels=LABELS[:2]
    )
    onboarding = idpad("onboard", COUNTRIES[3], new, "-w", root, "--json", status=None).json
    assert changed_networks(root, onboarding["model"]) == {"source", "border"}
    assert Registry(root / "registry").bundle(onboarding["model"]).config.provisional == [COUNTRIES[3]]
    assert checks(onboarding)["bundle"]["outcome"] == "passed"
    assert checks(onboarding)[f"onboarding.{COUNTRIES[3]}.print"]["value"] <= 0.2
    after = features(root)
    assert all(after.get(path, time) == time for path, time in before.items())
    assert 0 < len(after.keys() - before.keys()) <= 2 * 20

    # Once they have their template, the onboarded cards are no reason to train the border network again.
    write_manifests(Workspace.open(root), onboarding["data_version"], full=False, keep_networks=False)
    assert TrainingPlan.read(root / "manifests/border/plan.json").kept

    folder = root / "inbox/production/first"
    labels = pd.read_csv(folder / "labels.csv").query(f"subject == '{MARKER}-00003'")
    erased = tuple(sha256((folder / path).read_bytes()) for path in labels["path"])
    idpad("erase", f"{MARKER}-00003", "--yes", "-w", root)
    assert features(root).keys() == {path for path in after if not path.name.startswith(erased)} != after.keys()


def test_what_trains_the_border_network_again_also_after_an_onboarding(root):
    workspace, rows = Workspace.open(root), pd.read_parquet(root / "manifests/border/images.parquet")
    registry, settings = Registry(workspace.registry), workspace.settings
    parent = Parent.load(registry, registry.champion(), read_catalog(workspace.catalog), settings)
    plan = TrainingPlan.read(root / "manifests/border/plan.json")
    plan.lineage.digest = "other images"

    def trains(rows):
        def start(onboarding):
            return start_from(parent, settings, "border", rows, plan.model_copy(deep=True), False, onboarding)

        assert (start(True).lineage.warm_starts == settings.training.full_every) == (start(False) is None)
        return start(False) is None

    def with_new(count=1, **values):
        new = rows.head(count).assign(**values)
        return pd.concat([rows, new.set_axis("new" + new.index)])

    assert not trains(with_new(label="bona_fide"))
    assert not trains(with_new(label="composite", document_type=""))
    assert trains(with_new(label="bona_fide", document_type=""))
    assert trains(with_new(label="composite", origin="attacker"))
    assert trains(with_new(label="composite", pinned=True))
    assert trains(with_new(len(rows) // 8))
    retyped = rows.index == rows.query("label == 'bona_fide'").index[0]
    assert trains(rows.assign(document_type=rows["document_type"].mask(retyped, "corrected")))


def test_templates_are_learnt_again_only_if_their_images_or_their_cache_change(root):
    workspace, images = Workspace.open(root), pd.read_parquet(root / "candidate/cards/calibrate.parquet")
    registry = Registry(workspace.registry)
    champion = registry.bundle(registry.champion())

    def learnt(images):
        with patch("idpad.stages.document_types.learn_document_types", wraps=learn_document_types) as learn:
            least, templates = document_types(workspace, images)
        assert least == champion.config.document_types
        return learn.called, np.array_equal(templates, safetensors.numpy.load(champion.files[ARRAYS])[TEMPLATES])

    assert learnt(images) == learnt(images[images["label"] != "print"]) == (False, True)
    (cached,) = workspace.cache.glob("types-*")
    cached.write_bytes(cached.read_bytes()[:-100])
    assert learnt(images) == (True, True)
    assert learnt(images.tail(len(images) // 3)) == (True, False)
    with open_index(workspace.index) as index:
        remove_local_copies(workspace, index, set())
    assert not list(workspace.cache.glob("types-*"))


def test_a_large_folder_is_embedded_on_the_gpu_if_there_is_one(root, monkeypatch, capsys):
    embedded = []

    def on_gpu(workspace, on_cpu, cards):
        return lambda cards: embedded.append(len(cards)) or on_cpu(cards)

    monkeypatch.setattr("idpad.stages.loading._on_gpu", on_gpu)
    monkeypatch.setattr("idpad.cli.score.LEAST_FOR_GPU", 3)
    images = sorted((root / "inbox").rglob("*.jpg"))
    score(images[:2], workspace=root, as_json=True)
    few = capsys.readouterr().out
    assert not embedded
    score(images[:3], workspace=root, as_json=True)
    assert (sum(embedded), capsys.readouterr().out.splitlines()[:2]) == (3, few.splitlines())


def test_unlabelled_captures_are_embedded_once_and_their_features_do_not_outlast_them(root, monkeypatch):
    (deliver(root / "inbox/live", subjects=2, first_subject=500) / "labels.csv").unlink()
    (root / "inbox/live/broken.jpg").write_bytes(b"no image")
    workspace, reads = Workspace(root), []
    champion = Registry(workspace.registry).champion()
    monkeypatch.setattr(captures, "uri_reader", lambda _: lambda uri: reads.append(uri) or Path(uri).read_bytes())
    with open_index(workspace.index) as index:
        ingest_source(index, workspace.settings, workspace.store("inbox"), workspace.spool)
        sample = captures.recent_captures(workspace, index)

    def scores(rows):
        shutil.rmtree(workspace.cache, ignore_errors=True)  # As for another model with the same networks.
        reads.clear()
        return captures.score_captures(workspace, champion, rows)["score"]

    def kept():
        return {path.name.partition("-")[0] for path in workspace.capture_results.glob("*/*")}

    first = scores(sample)
    detector = Detector(root, refresh_seconds=None)
    assert first.tolist() == [detector.score(uri).score for uri in sample.loc[first.index, "uri"]]
    assert (len(first), len(reads)) == (4, 5)
    pd.testing.assert_series_equal(scores(sample), first)
    assert reads == [str(root / "inbox/live/broken.jpg")]

    scores(sample.drop(first.index[0]))
    assert kept() == set(first.index[1:])
    for path in workspace.capture_results.glob(f"*/{first.index[1]}-*"):
        os.utime(path, (0, time.time() - 8 * 86400))
    forget_old_captures(workspace)
    assert kept() == set(first.index[2:])
    with open_index(workspace.index) as index:
        remove_local_copies(workspace, index, set())
    assert not kept()


def test_six_pinned_samples_all_teach_and_a_pin_can_be_taken_back(root, tmp_path):
    samples = deliver(tmp_path / "samples", subjects=6, first_subject=300, labels=("display",))
    (samples / "labels.csv").write_text((samples / "labels.csv").read_text().replace(",display,", ",oled,"))
    deliver(root / "inbox/production/few", subjects=1, first_subject=400)
    (batch,) = idpad("add", samples, "--origin", "attacker", "--pin", "-w", root, "--json").json["batches"]
    assert set(read_catalog(root / "data/catalog.parquet").query("pinned")["split"]) == {"train"}

    night = idpad("run", "-w", root, "--json", status=None).json
    assert changed_networks(root, night["model"]) == {"source"}
    assert (checks(night)["pinned"]["value"], checks(night)["bundle"]["outcome"]) == (0, "passed")
    assert "With each of 6 subjects left out in turn" in checks(night)["samples.oled"]["detail"]

    one = next(samples.rglob("*.jpg"))
    assert idpad("unpin", one, "-w", root, "--json").json["unpinned"] == 1
    assert "matches no pinned image" in idpad("unpin", "--image", one, "-w", root, status=2).err
    assert idpad("unpin", batch, "-w", root, "--json").json["unpinned"] == 5
    catalog = read_catalog(root / "data/catalog.parquet")
    assert (catalog["pinned"].sum(), (catalog["label"] == "oled").sum()) == (0, 6)
    last = Registry(root / "registry").ledger.entries()[-1]
    assert (last.event, last.reasons) == ("unpinned", [f"Unpinned 5 images: batch {batch}."])


def test_experiments_read_no_held_out_image_and_the_chosen_one_goes_to_the_gate(root, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(IDPAD).parent}{os.pathsep}{os.environ['PATH']}")
    for name, value in {"NAME": "Tester", "EMAIL": "tester@example.com"}.items():
        monkeypatch.setenv(f"GIT_AUTHOR_{name}", value)
        monkeypatch.setenv(f"GIT_COMMITTER_{name}", value)
    catalog, judged = read_catalog(root / "data/catalog.parquet"), (root / "candidate/scores.parquet").read_bytes()
    held_out, baseline = catalog.index[catalog["split"] != "train"], (root / "candidate/validation.json").read_text()
    # Any reading of an image would leave a cached result.
    shutil.rmtree(root / ".idpad/results")
    shutil.rmtree(root / ".idpad/cache")

    dvc(root, "exp", "run", "-S", "source.penalty=1000", "--name", "smoother")

    read = {path.name[:64] for path in root.glob(".idpad/results/*/*")}
    assert read
    assert read.isdisjoint(held_out)
    assert not list(root.glob(".idpad/cache/scores-*"))
    assert (root / "candidate/scores.parquet").read_bytes() == judged
    assert set(json.loads(baseline)["validation"]) == {"border", "source"}
    assert "smoother" in dvc(root, "exp", "show", "--csv")
    assert "validation.source.eer" in dvc(root, "metrics", "diff", "--all")

    dvc(root, "exp", "apply", "smoother")
    night = idpad("run", "-w", root, "--json", status=None).json
    assert changed_networks(root, night["model"]) == {"source"}
    assert Registry(root / "registry").contents(night["model"]).lineage.settings["source"]["penalty"] == 1000
