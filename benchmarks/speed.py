"""Each kind of work beside its baseline, in one run. Give row names to run only those.

    taskset -c 0 python benchmarks/speed.py [throughput] [convergence] [scoring] [start] [ingest] [night]

`ingest` needs minio on PATH. IDPAD_ARCHIVE sets its number of images, and IDPAD_NIGHTS that of `night`'s nights.
"""

import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import boto3
import cards
import cv2
import numpy as np
import safetensors.numpy
import timm
import torch
from detectors import SHORT, cascade
from recipes import FineTune, preset, train_stage, worst_eer
from workspaces import IDPAD, QUIET, SMALL_IMAGES_PASS, idpad, minio, scratch, small_images, timed

from idpad.creation import change_settings
from idpad.detection.augmentation import aggressive
from idpad.detection.cards import Cards
from idpad.detection.export import export_onnx
from idpad.detection.networks import RegionNetwork
from idpad.intake.decoding import decode
from idpad.segmentation.geometry import rectify
from idpad.segmentation.runtime import open_session
from idpad.segmentation.segmenter import Segmenter
from idpad.segmentation.starter import STARTER
from idpad.serving.bundle import ARRAYS, DESIGN, SEGMENTER, Bundle, Lineage
from idpad.serving.design import Design, NetworkDesign
from idpad.serving.model import Model
from idpad.synthesis.sets import SetPlan, generate_set
from idpad.vocabulary import SPECIES

Row = tuple[str, float, float, str]
"""The work, the baseline's time and ours, and the unit."""


def throughput() -> Iterator[Row]:
    table, rng = cards.generated(cards.TRAIN), np.random.default_rng(0)
    network, loaded = timm.create_model("mobilenetv2_100", num_classes=3), Cards(table, cards.read, (448, 448))
    optimiser = torch.optim.Adam(network.parameters(), 1e-5)

    def paper_step() -> None:
        pixels = torch.from_numpy(
            np.stack([aggressive(rng, loaded.card(int(at))) for at in rng.integers(len(table), size=16)])
        )
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(
            network(pixels.permute(0, 3, 1, 2).contiguous() / 255), torch.zeros(16).long()
        ).backward()
        optimiser.step()

    paper_step()
    theirs = 1000 * statistics.median(timed(paper_step) for _ in range(2)) / 16
    for stage in ("border", "source"):
        settings = preset("default", **{stage: {"epochs": 1, "epoch_steps": 80}})
        recipe = getattr(settings, stage)
        ours = 1000 * timed(train_stage, settings, stage, table) / (80 * recipe.batch / 2)
        yield (
            f"Training the {stage} stage, for each card drawn (ours sees crops, and a reduced card for every two)",
            theirs,
            ours,
            "ms",
        )


def convergence() -> Iterator[Row]:
    train, validation, seconds = cards.generated(cards.TRAIN), cards.generated(cards.VALIDATION), 100
    target = worst_eer(validation, FineTune((224, 144), 1e-3).train(train, seconds, 0)(validation))
    for share in (8, 4, 2, 1):
        steps = {stage: own | {"epoch_steps": own["epoch_steps"] // share} for stage, own in SHORT.items()}
        score, ours = cascade(preset("default", **steps), train, validation, "together")
        if (reached := worst_eer(validation, score(validation))) <= target:
            break
    yield f"Training to the fine-tune's validation EER of {target:.0%} (ours: {reached:.0%})", seconds, ours, "s"


def scoring() -> Iterator[Row]:
    """Time does not depend on the weights, so the networks are untrained."""
    captures = [path.read_bytes() for path in cards.generated_folder(SetPlan(5, seed=2)).rglob("*.jpg")]
    settings, files, networks = preset("default"), {SEGMENTER: STARTER.read_bytes()}, {}
    for stage in ("border", "source"):
        recipe, species = getattr(settings, stage), [name for name, own in SPECIES.items() if own == stage]
        example = torch.zeros(1, *recipe.card[::-1], 3, dtype=torch.uint8)
        files[f"{stage}.onnx"] = export_onnx(
            RegionNetwork(recipe, species, True), example, ["pixels"], ["evidence", "regions"]
        ).SerializeToString()
        networks[stage] = NetworkDesign(card=recipe.card, margin=recipe.margin, species=species)
    design = Design(networks=networks, thresholds=dict.fromkeys(networks, 0), document_types={"any": 1})
    files |= {
        DESIGN: design.model_dump_json().encode(),
        ARRAYS: safetensors.numpy.save({"templates": np.zeros((1, 3432), np.float32)}),
    }
    ours = Model(Bundle.of(files, Lineage(data_version="", code_version="", parent=None, stages={}, settings={})))

    sides = (448, 448, 224)
    papers = [
        timm.create_model(name, pretrained=True).eval() for name in (*["mobilenetv2_100"] * 2, "tf_efficientnetv2_b0")
    ]
    exported = [
        export_onnx(network, torch.zeros(1, 3, side, side), ["x"], ["y"])
        for network, side in zip(papers, sides, strict=True)
    ]
    sessions, segmenter = [open_session(model.SerializeToString(), 1) for model in exported], Segmenter()

    def theirs(runners, content: bytes) -> None:
        quad = segmenter.locate(image := decode(content))
        blobs = {side: cv2.dnn.blobFromImage(rectify(image, quad, (side, side)), 1 / 255) for side in set(sides)}
        for run, side in zip(runners, sides, strict=True):
            run(blobs[side])

    in_onnx = [lambda blob, session=session: session.run(None, {"x": blob}) for session in sessions]
    in_torch = [lambda blob, network=network: network(torch.from_numpy(blob)) for network in papers]
    with torch.inference_mode():
        contenders = (partial(theirs, in_onnx), partial(theirs, in_torch), ours.score)
        onnx, eager, own = 1000 * np.median(
            [[timed(work, content) for work in contenders] for content in captures], axis=0
        )
    yield "Scoring a 720p JPEG, against the papers' networks in ONNX Runtime", onnx, own, "ms"
    yield "The same, against eager PyTorch", eager, own, "ms"


def start() -> Iterator[Row]:
    def seconds(*command) -> float:
        return statistics.median(timed(subprocess.run, list(map(str, command)), check=True, **QUIET) for _ in range(5))

    with scratch() as folder:
        idpad("init", root := folder / "pad", "--preset", "small")
        change_settings(
            root / "params.yaml",
            {stage: {"epochs": 1, "epoch_steps": 2} for stage in ("border", "source", "prototypes")},
        )
        generate_set(SetPlan(12, labels=("bona_fide", "print"), size=(640, 360)), root / "inbox/cards")
        idpad("run", "-w", root)
        (scores := folder / "scores.csv").write_text("label,score\n" + "bona_fide,1\nprint,0\n" * 500)
        pandas = seconds(sys.executable, "-c", "import pandas")
        for command in (["--help"], ["status", "-w", root], ["metrics", scores]):
            yield f"`idpad {command[0]}`, against `import pandas`", pandas, seconds(IDPAD, *command), "s"
        empty = f"import os, prefect; prefect.flow(lambda: list(os.walk({str(root / 'inbox')!r})), name='empty')()"
        yield (
            "A run with nothing new, against an empty flow, the listing and 1 s",
            seconds(sys.executable, "-c", empty) + 1,
            seconds(IDPAD, "run", "-w", root),
            "s",
        )


def ingest() -> Iterator[Row]:
    archive = int(os.environ.get("IDPAD_ARCHIVE", 200_000))
    with scratch() as folder, minio(folder / "minio"):
        s3, loose = boto3.client("s3"), folder / "loose"
        s3.create_bucket(Bucket="archive")
        dvc = partial(subprocess.run, cwd=loose, check=True, **QUIET)
        (loose / "images").mkdir(parents=True)
        for command in (["init", "--no-scm"], ["remote", "add", "--default", "remote", str(folder / "remote")]):
            dvc([sys.executable, "-m", "dvc", *command])

        def theirs() -> None:
            for page in s3.get_paginator("list_objects_v2").paginate(Bucket="archive"):
                for key in (item["Key"] for item in page["Contents"]):
                    if not (path := loose / "images" / key).exists():
                        path.parent.mkdir(exist_ok=True)
                        path.write_bytes(s3.get_object(Bucket="archive", Key=key)["Body"].read())
            for command in (["add", "images"], ["push"]):
                dvc([sys.executable, "-m", "dvc", *command])

        idpad("init", root := folder / "pad")
        change_settings(root / "params.yaml", SMALL_IMAGES_PASS)
        for numbers in (range(archive), range(archive, archive + archive // 100)):
            with ThreadPoolExecutor(8) as pool:
                list(
                    pool.map(
                        lambda item: s3.put_object(Bucket="archive", Key=item[0], Body=item[1]),
                        small_images(numbers).items(),
                    )
                )
            times = timed(theirs), timed(idpad, "add", "s3://archive", "-w", root)
        yield f"Ingest to version, 1% new on {archive:,} images (the baseline validates nothing)", *times, "s"


def night() -> Iterator[Row]:
    plan = replace(cards.TRAIN, subjects=840, skill=0.3)
    with scratch() as folder:
        idpad("init", root := folder / "pad")
        change_settings(root / "params.yaml", {"gate": {"max_apcer": 0.25, "max_bpcer": 0.3}})
        idpad("add", cards.generated_folder(plan), "-w", root)
        full, nights = timed(idpad, "run", "--full", "-w", root), []
        for number in range(int(os.environ.get("IDPAD_NIGHTS", 10))):
            generate_set(replace(plan, subjects=9, first_subject=1000 + 9 * number), root / f"inbox/{number}")
            nights.append(timed(idpad, "run", "-w", root))
        for entry in idpad("history", "-w", root):
            rates = {
                check["name"]: round(check["value"], 3)
                for check in entry["checks"]
                if check["name"].startswith(("apcer.", "bpcer"))
            }
            print(entry["event"], rates, file=sys.stderr)
        yield "A night with 1% new images on 5,040, against `run --full`", full, statistics.median(nights), "s"


if __name__ == "__main__":
    rows = {work.__name__: work for work in (throughput, convergence, scoring, start, ingest, night)}
    print("| work | baseline | idpad | speed-up |\n|---|---|---|---|")
    for name in sys.argv[1:] or rows:
        for work, theirs, ours, unit in rows[name]():
            print(f"| {work} | {theirs:.3g} {unit} | {ours:.3g} {unit} | {theirs / ours:.1f}x |", flush=True)
