"""How a night and each command grow with the archive, from 5,000 images to 50,000.

The default networks would take hours over the first night, so the images are small, tinted noise and the backbone is
a stand-in. Only the cost of the new images falls by that, and it is the same at both sizes, so the ratio is too high.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import onnx.parser
from nightly import WIDE_LIMITS
from rows import FOLDER, cost, sized
from workspaces import SMALL_IMAGES_PASS, idpad, run_to_a_verdict, timed

from idpad.dataset.catalog import read_catalog
from idpad.files import sha256
from idpad.operations.creation import change_settings
from idpad.synthesis.sets import LABELS

OWN = FOLDER / "growth"
SIZES = (sized(5_000), sized(50_000))
NEW_IMAGES, FOLDER_IMAGES = 54, 1200
SETTINGS = {
    **SMALL_IMAGES_PASS,
    **WIDE_LIMITS,
    "species": dict.fromkeys(LABELS[1:], "source"),
    "source": {"network": "stand_in:network", "card": [96, 64], "tiles": None, "overview": None},
}
OWN_MODEL = """
    <ir_version: 9, opset_import: ["": 18]>
    blueness (uint8[N, 64, 96, 3] pixels) => (float[N] score) <int64[2] axes = {1, 2}, float[3] colour = {-1, -1, 1}> {
        values = Cast<to = 1>(pixels)
        means = ReduceMean<keepdims = 0>(values, axes)
        score = MatMul(means, colour)
    }"""
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parent)]))


def image(number: int) -> bytes:
    """Each person has an image of every label, and each label has a tint."""
    tint = 20 * (number % len(LABELS) + 1 >> np.arange(3) & 1)
    noise = (np.random.default_rng(number).integers(30, 200, (16, 24, 3)) + tint).astype(np.uint8)
    return cv2.imencode(".jpg", cv2.resize(noise, (96, 64)), [cv2.IMWRITE_JPEG_QUALITY, 60])[1].tobytes()


def deliver(root: Path, numbers: range) -> None:
    for start in numbers[::FOLDER_IMAGES]:
        (folder := root / "inbox" / str(start)).mkdir()
        lines = ["path,label,subject,cropped"]
        for number in range(start, min(start + FOLDER_IMAGES, numbers.stop)):
            (folder / f"{number}.jpg").write_bytes(image(number))
            lines.append(f"{number}.jpg,{LABELS[number % len(LABELS)]},s{number // len(LABELS)},true")
        (folder / "labels.csv").write_text("\n".join(lines))


def prepare() -> None:
    for size in SIZES:
        idpad("init", root := OWN / str(size))
        change_settings(root / "params.yaml", SETTINGS)
        deliver(root, range(size))
        if not (outcome := idpad("run", "-w", root))["champion"]:
            raise SystemExit(f"{size:,} images gave no champion: {outcome['reasons']}")


def measure() -> Iterator[str]:
    for size in SIZES:
        deliver(OWN / str(size), range(600_000, 600_000 + NEW_IMAGES))
    runs = [run_to_a_verdict(OWN / str(size)) for size in SIZES]
    against = f"on {SIZES[1]:,} images, against {SIZES[0]:,}"
    work = f"A night with {NEW_IMAGES} new images and a stand-in backbone {against}"
    yield cost(work, *(run.seconds for run in runs), "s", 1.5)
    yield cost("Its peak memory", *(run.megabytes for run in runs), "MB")
    small, large = (dict(_commands(OWN / str(size))) for size in SIZES)
    for command in small:
        yield cost(f"`idpad {command}` {against}", small[command], large[command], "s")


def _commands(root: Path) -> Iterator[tuple[str, float]]:
    def seconds(command: str, *arguments: object) -> tuple[str, float]:
        return command, timed(idpad, *command.split(), *arguments, "-w", root)

    out = root.with_name("out")
    shutil.rmtree(out, ignore_errors=True)
    for command in ("status", "history", "batches", "quarantine", "errors", "review"):
        yield seconds(command)
    for command in ("status --remote", "history --remote"):
        yield seconds(command, root / "remote")
    yield seconds("audit", "--out", out / "audit")
    yield seconds("restore", idpad("status", "-w", root)["data_version"], "--out", out / "restored")

    deliver(root, range(new := 900_000, new + NEW_IMAGES))
    (root / f"inbox/{new}").rename(out / "added")
    yield seconds("add", out / "added")
    batch = read_catalog(root / "data/catalog.parquet").loc[sha256(image(new)), "batch"]
    yield seconds("withdraw", batch)
    yield seconds("confirm", batch)

    splits = read_catalog(root / "data/catalog.parquet")["split"]
    trained = next(number for number in range(SIZES[0]) if splits[sha256(image(number))] == "train")
    yield seconds("erase", f"s{trained // len(LABELS)}", "--yes")
    change_settings(root / "params.yaml", {"release": {"approval": True}})
    run_to_a_verdict(root)  # The replacement that the erasure calls for.
    yield seconds("approve")
    yield seconds("rollback", "--yes")

    (attack := out / "attack.jpg").write_bytes(image(1 + 2 * new))
    (batch,) = idpad("add", attack, "--label", "print", "--pin", "-w", root)["batches"]
    yield seconds("unpin", batch)
    yield seconds("relabel", batch, "display")
    yield seconds("plan")
    onnx.save(onnx.parser.parse_model(OWN_MODEL), out / "own.onnx")
    yield seconds("register", out / "own.onnx")
    yield "recover", timed(idpad, "recover", out / "recovered", "--remote", root / "remote", "--yes")
