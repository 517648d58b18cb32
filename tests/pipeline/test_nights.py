import json
import os
import shutil
from pathlib import Path

import httpx
import pandas as pd
import pytest
from commands import MARKER, deliver, dvc, git, idpad
from pictures import jpeg, put

from idpad.operations.creation import change_settings
from idpad.operations.policy import reason_to_wait
from idpad.registry.ledger import Entry
from idpad.registry.models import Registry
from idpad.workspace import Workspace

pytestmark = pytest.mark.xdist_group("story")


def lineage(root, model):
    return json.loads((root / f"registry/models/{model}/bundle.json").read_text())


def test_a_first_model_is_promoted_and_published(story):
    root, night = story.rewind(1), story.nights[0].json
    assert (night["verdict"], night["champion"], night["intake"]["accepted"]) == ("promoted", story.first, 80)
    assert all(check["passed"] and check["detail"] for check in night["checks"])
    assert story.first in Path(night["report"]).read_text()
    assert json.loads((root / "published/champion.json").read_text())["model"] == story.first
    checksums = json.loads((root / "published/models" / story.first / "bundle.json").read_text())["checksums"]
    assert {Path(name).suffix for name in checksums} == {".onnx", ".safetensors", ".json"}
    assert {path.name for path in (root / "published/models/files").iterdir()} == set(checksums.values())
    status = idpad("status", "-w", root, "--json").json
    assert (status["champion"], status["data_version"], status["images"], status["quarantined"]) == (
        story.first,
        night["data_version"],
        80,
        0,
    )
    assert list(status["warnings"]) == ["not_backed_up"]
    assert git(root, "status", "--porcelain") == ""
    assert git(root, "tag").split() == [f"data-{night['data_version']}"]


def test_each_step_is_a_prefect_task_and_the_verdict_an_artifact(story, prefect):
    def ask(what, **body):
        password = tuple(os.environ["PREFECT_API_AUTH_STRING"].split(":"))
        return httpx.post(f"{prefect}/{what}/filter", json=body, auth=password).json()

    pages = (ask("task_runs", offset=offset, sort="EXPECTED_START_TIME_ASC") for offset in range(0, 2000, 200))
    tasks = [run["name"] for page in pages for run in page]
    stages = [
        f"stage {name}"
        for name in ("segment", "train@border", "train@source", "train@prototypes", "calibrate", "export", "evaluate")
    ]
    assert {"ingest", "validate", "version", *stages, "gate", "promote", "publish"} <= set(tasks)
    assert any(story.first in artifact["data"] for artifact in ask("artifacts"))


def test_a_new_attack_retrains_only_the_stages_that_learn_it(story):
    root, added, night = story.rewind(2), story.added.json, story.nights[1].json
    assert (added["accepted"], added["recovered"]) == (30, 30)
    recovered = idpad("score", *story.recovered.rglob("*.jpg"), "--model", story.first, "-w", root, "--json").lines
    assert added["champion_misses"] == sum(line["decision"] == "bona_fide" for line in recovered) > 0
    assert night["verdict"] == "promoted"
    before, after = lineage(root, story.first), lineage(root, story.second)
    assert "border: left out" in story.nights[0].err
    assert after["checksums"].keys() - before["checksums"].keys() == {"border.onnx", "border.safetensors"}
    assert before["checksums"]["source.onnx"] == after["checksums"]["source.onnx"]
    assert "source:" not in story.nights[1].err


def changed_files(root, before, after):
    before, after = (lineage(root, model)["checksums"] for model in (before, after))
    return {name for name in after if after[name] != before[name]}


def test_a_few_new_images_warm_start_the_stage_and_leave_the_embedding(story):
    root = story.rewind(1)
    deliver(story.inbox / "production/few", subjects=2, first_subject=400)
    night = idpad("run", "-w", root, "--json", status=None)
    assert f"from model {story.first}" in night.err
    networks = {name for name in changed_files(root, story.first, night.json["model"]) if name.endswith(".onnx")}
    assert networks == {"source.onnx"}


def test_a_tuned_segmenter_goes_live_only_through_the_gate(story):
    root = story.rewind(1)
    change_settings(
        root / "params.yaml", {"segmenter": {"fine_tune": True, "steps": 10}, "gate": {"max_latency_ms": 1}}
    )
    night = idpad("run", "-w", root, "--json", status=3).json
    assert "segmenter.onnx" in changed_files(root, story.first, night["model"])
    assert (night["verdict"], night["champion"]) == ("rejected", story.first)
    assert not (root / "published/models" / night["model"]).exists()


def test_a_second_run_changes_nothing_and_plain_dvc_works(story):
    root = story.rewind(2)
    head = git(root, "rev-parse", "HEAD")
    again = idpad("run", "-w", root, "--json")
    assert (again.json["verdict"], again.json["model"], again.err) == ("unchanged", story.second, "")
    assert git(root, "rev-parse", "HEAD") == head
    assert "up to date" in dvc(root, "repro")
    assert "apcer_per_species.composite" in dvc(root, "metrics", "diff", "HEAD~2")
    assert "det.csv" in dvc(root, "plots", "show", "--json")


def test_a_mislabelled_batch_is_refused_until_it_is_withdrawn(story, webhook):
    root = story.rewind(2)
    labels = (
        deliver(story.inbox / "production/poisoned", subjects=20, first_subject=100, labels=("print",)) / "labels.csv"
    )
    labels.write_text(labels.read_text().replace(",print,", ",bona_fide,"))
    night = idpad("run", "-w", root, "--json", status=3).json
    (batch,) = night["intake"]["batches"]
    assert (night["verdict"], night["champion"]) == ("rejected", story.second)
    assert lineage(root, night["model"])["lineage"]["stages"]["source"]["parent"] == story.second
    assert f"idpad withdraw {batch}" in night["reasons"][0]
    assert json.loads((root / "published/champion.json").read_text())["model"] == story.second
    assert reason_to_wait(Workspace(root)), "a schedule would try the refused data again"
    assert [(news["event"], news["model"]) for news in webhook] == [("rejected", night["model"])]
    assert idpad("run", "-w", root, "--json").json["verdict"] == "unchanged"

    assert idpad("withdraw", batch, "-w", root, "--json").json["data_version"] == story.nights[1].json["data_version"]
    assert idpad("run", "-w", root, "--json").json["champion"] == story.second
    assert [entry["event"] for entry in idpad("history", "-w", root, "--json").json] == [
        "promoted",
        "promoted",
        "rejected",
    ]


def test_no_network_reads_a_held_out_subject(story):
    root = story.rewind(2)
    catalog = pd.read_parquet(Workspace(root).catalog)
    for stage in ("border", "source", "prototypes"):
        rows = pd.read_parquet(root / "manifests" / stage / "images.parquet")
        assert set(catalog.loc[rows.index, "split"]) == {"train"}
        # The border stage's people gave recovered attacks, which all train.
        assert stage == "border" or set(rows["split"]) == {"train", "stopping"}
        assert set(rows.groupby("group")["split"].nunique()) == {1}


def test_a_champion_over_a_limit_is_reported_every_night_until_a_safer_model_is_approved(story, webhook):
    root = story.rewind(2)
    # The first model has no border stage, so it accepts composites. No species has the subjects to prove 15%.
    Registry(root / "registry").record(
        Entry(event="approved", model=story.first, champion=story.first, reference=story.second)
    )
    change_settings(root / "params.yaml", {"gate": {"max_apcer": 0.15}})
    night = idpad("run", "-w", root, "--json").json
    assert (night["verdict"], night["champion"]) == ("awaiting_approval", story.first)
    assert "images of composite (limit 15%), where the candidate has" in night["reasons"][1]
    assert "drift" in [check["name"] for check in night["checks"]]

    assert idpad("run", "-w", root, "--json").json["verdict"] == "unchanged"
    assert [news["event"] for news in webhook].count("champion_over_limit") == 2
    assert "images of composite" in idpad("status", "-w", root, "--json").json["warnings"]["champion_over_limit"]

    assert idpad("approve", "-w", root, "--json").json["champion"] == night["model"]
    first, *trade = idpad("history", "-w", root, "--json").json[-1]["reasons"]
    assert ("without passing: apcer" in first, trade) == (True, night["reasons"][1:])
    assert "champion_over_limit" not in idpad("status", "-w", root, "--json").json["warnings"]


def test_scoring(story, tmp_path):
    root = story.rewind(2)
    labels = pd.read_csv(story.inbox / "production/first/labels.csv").groupby("label").head(6)
    paths = [story.inbox / "production/first" / path for path in labels["path"]]
    put(tmp_path, {"broken.jpg": b"x", "noise.jpg": jpeg(1)})
    *cards, noise, broken = idpad(
        "score", *paths, tmp_path / "noise.jpg", tmp_path / "broken.jpg", "--explain", "-w", root, "--json", status=2
    ).lines
    assert [card["path"] for card in cards] == list(map(str, paths))
    for card in cards:
        assert card["score"] == min(card["stages"]["border"], card["stages"]["source"])
        assert (card["decision"] == "bona_fide") == (card["score"] > 0) == (card["species"] is None)
        assert Path(card["explanation"]).read_bytes().startswith(b"\x89PNG")
    assert (
        sum((card["species"] or "bona_fide") == label for card, label in zip(cards, labels["label"], strict=True)) >= 10
    )
    assert sum(card["document_type"] == labels["document_type"].iloc[0] for card in cards) >= 10
    assert (noise["decision"], noise["score"], noise["problems"]) == ("no_response", None, ["no_card"])
    assert (broken["decision"], broken["error"]) == (
        "no_response",
        "not a JPEG, PNG, WebP, TIFF, BMP, AVIF or HEIC image",
    )
    assert (
        idpad("score", paths[0], "--document-type", "elsewhere", "-w", root, "--json").json["document_type"]
        == "unknown"
    )


def test_unlabelled_captures_are_scored_reviewed_and_never_taken_for_bona_fide(story):
    root = story.rewind(2)
    live = deliver(story.inbox / "production/live", subjects=24, first_subject=200, labels=("print",))
    (live / "labels.csv").unlink()
    night = idpad("run", "-w", root, "--json").json
    assert (night["verdict"], night["intake"]["unlabelled"], night["intake"]["accepted"]) == ("unchanged", 24, 0)
    status = idpad("status", "-w", root, "--json").json
    assert (status["images"], status["unlabelled"], status["drift"][0]["drifted"]) == (110, 24, True)
    assert "drift" in status["warnings"]

    review = idpad("review", "--most", 6, "-w", root, "--json").json
    sheet = pd.read_csv(review["labels"], dtype=str)
    assert (len(sheet), Path(review["page"]).read_text().count("<img"), sheet["label"].count()) == (6, 6, 0)
    sheet.loc[sheet.index[sheet["path"].str.contains("/live/")][:2], "label"] = "print"
    sheet.to_csv(review["labels"], index=False)
    assert idpad("add", review["labels"], "-w", root, "--json").json["accepted"] == 2


def test_a_new_type_is_onboarded_without_training_and_waits_for_approval(story, tmp_path):
    from idpad.synthesis.sets import COUNTRIES

    root = story.rewind(2)
    change_settings(root / "params.yaml", {"gate": {"onboarding": {"max_apcer": 0.5, "max_bpcer": 0.7}}})
    few = deliver(
        tmp_path / "few",
        subjects=5,
        first_subject=300,
        frames=2,
        countries=COUNTRIES[1:2],
        labels=("bona_fide", "print", "composite"),
    )
    assert "3 or more subjects" in idpad("onboard", "new_id", next(few.rglob("*.jpg")), "-w", root, status=2).err
    night = idpad("onboard", "new_id", few, "-w", root, "--json").json
    assert (night["verdict"], night["champion"]) == ("awaiting_approval", story.second)
    assert sum(check["name"].startswith("onboarding.new_id") for check in night["checks"]) == 3
    assert changed_files(root, story.second, night["model"]) == {"design.json", "arrays.safetensors"}

    assert idpad("approve", "-w", root, "--json").json["champion"] == night["model"]
    assert idpad("run", "-w", root, "--json").json["verdict"] == "unchanged"
    card = idpad("score", next(few.rglob("*.jpg")), "-w", root, "--json").json
    assert (card["document_type"], card["score"]) == ("new_id", min(card["stages"].values()))


def test_names_stay_out_of_everything_but_the_index(story, prefect_home):
    root = story.rewind(2)
    put(
        story.inbox,
        {f"production/print/{MARKER}.jpg": b"broken", "production/labels.csv": f"path,label\n{MARKER}.png,{MARKER}\n"},
    )
    night = idpad("run", "-w", root)
    assert MARKER in idpad("quarantine", "-w", root).out
    assert MARKER in idpad("add", root / MARKER, "--subject", MARKER, "-w", root, status=2).err
    said = "".join(outcome.out + outcome.err for outcome in (night, *story.nights))
    assert MARKER not in said + git(root, "log", "--all", "--patch") + idpad("history", "-w", root, "--json").out
    shutil.rmtree(story.inbox)
    files = [path for folder in (root, prefect_home) for path in folder.rglob("*") if path.is_file()]
    assert any(path.name.startswith("prefect.db") for path in files)
    holders = {str(path.relative_to(root)) for path in files if MARKER.encode() in path.read_bytes()}
    assert holders == {".idpad/index.sqlite", "remote/idpad/index.sqlite"}
    for table in (path for path in files if path.suffix == ".parquet"):
        assert MARKER not in pd.read_parquet(table).to_csv()
