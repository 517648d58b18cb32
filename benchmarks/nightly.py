"""Nights in a workspace with the default networks and 5,040 generated captures, and the same in 0.1.0."""

import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cards
import pandas as pd
from photos import as_phone_photo
from rows import FOLDER, alone, cost, overhead, sized, speed_up
from workspaces import IDPAD, QUIET, idpad, run_to_a_verdict, timed

from idpad.operations.creation import change_settings
from idpad.synthesis.sets import generate_set

OWN = FOLDER / "nightly"
PAD, OLD_PAD, RELEASE = OWN / "pad", OWN / "old-pad", OWN / "0.1.0"
ARCHIVE = replace(cards.TRAIN, subjects=sized(840), skill=0.1)
NEW_SUBJECTS = 9
PHOTO_SUBJECTS = (sized(4), sized(40))
STORES = ("inbox", "remote", "published")
RELEASED_COMMIT = "3d38b83"
OLD_IDPAD = ["env", f"PYTHONPATH={RELEASE}/src", IDPAD]

# The limits decide no work. These let a champion be found at any size, while other parts are being prepared.
WIDE_LIMITS = {
    "gate": {"max_apcer": 0.9, "max_bpcer": 0.9, "max_non_response": 0.5, "max_latency_ms": 60_000},
    "calibration": {"target_apcer": 0.05},
}
# This shortens only the first training. A warm start on 1% new images takes fewer steps than this.
SHORT_TRAINING = {stage: {"epochs": 1, "epoch_steps": 80} for stage in ("border", "source")} | {
    "prototypes": {"epochs": 1}
}


def prepare() -> None:
    RELEASE.mkdir()
    source = subprocess.check_output(["git", "archive", RELEASED_COMMIT], cwd=Path(__file__).parents[1])
    subprocess.run(["tar", "-x", "-C", RELEASE], input=source, check=True)
    images = cards.generated_folder(ARCHIVE)

    def first_night(program: list[str], root: Path, settings: dict) -> None:
        idpad("init", root, program=program)
        change_settings(root / "params.yaml", WIDE_LIMITS | settings)
        idpad("add", images, "-w", root, program=program)
        if not (outcome := idpad("run", "-w", root, program=program))["champion"]:
            raise SystemExit(f"{root.name} has no champion: {outcome['reasons']}")

    with ThreadPoolExecutor() as pool:
        for work in [
            pool.submit(first_night, [IDPAD], PAD, {"species": {"oled": "source"}}),
            pool.submit(first_night, OLD_IDPAD, OLD_PAD, SHORT_TRAINING),
            pool.submit(_make_photos),
        ]:
            work.result()


def _make_photos() -> None:
    for number, subjects in enumerate(PHOTO_SUBJECTS):
        plan = replace(ARCHIVE, subjects=subjects, first_subject=5000 + 100 * number, size=(1280, 720))
        generate_set(plan, folder := _photos(number))
        labels = pd.read_csv(folder / "labels.csv", dtype=str).drop(columns=["quad", "edit_box"])
        labels.to_csv(folder / "labels.csv", index=False)
        for path in folder.rglob("*.jpg"):
            path.write_bytes(as_phone_photo(path.read_bytes()))


def _photos(number: int) -> Path:
    return OWN / f"photos-{number}"


def measure() -> Iterator[str]:
    for part in (_nights, _starting, _memory):
        yield from part()


def _nights() -> Iterator[str]:
    delivery = cards.generated_folder(replace(ARCHIVE, subjects=NEW_SUBJECTS, first_subject=1000))
    for root in (OLD_PAD, PAD):
        shutil.copytree(delivery, root / "inbox/new")
    before = _megabytes(PAD / "registry")
    theirs, ours = run_to_a_verdict(OLD_PAD, program=OLD_IDPAD), run_to_a_verdict(PAD)
    new = NEW_SUBJECTS * len(ARCHIVE.labels)
    work = f"A night with {new} new images on {ARCHIVE.subjects * len(ARCHIVE.labels):,}, against 0.1.0"
    yield speed_up(work, theirs.seconds, ours.seconds, "s", 4)
    old, own = (_megabytes(root) - sum(_megabytes(root / name) for name in STORES) for root in (OLD_PAD, PAD))
    yield cost("That workspace on disk, without its three stores, against 0.1.0's", old, own, "MB")
    yield alone("The registry's growth with each candidate", _megabytes(PAD / "registry") - before, "MB")


def _megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def _starting() -> Iterator[str]:
    def seconds(*command: object) -> float:
        def run() -> None:
            if subprocess.run(list(map(str, command)), **QUIET).returncode not in (0, 3):
                raise SystemExit(f"{command} failed.")

        return statistics.median(timed(run) for _ in range(3))

    empty = f"import os, prefect; prefect.flow(lambda: list(os.walk({str(PAD / 'inbox')!r})), name='empty')()"
    work = "A run with nothing new, against an empty flow and the listing"
    yield overhead(work, seconds(sys.executable, "-c", empty), seconds(IDPAD, "run", "-w", PAD))
    (scores := OWN / "scores.csv").write_text("label,score\n" + "bona_fide,1\nprint,0\n" * 500)
    pandas = seconds(sys.executable, "-c", "import pandas")
    for command in (["--help"], ["metrics", scores]):
        yield cost(f"`idpad {command[0]}`, against `import pandas`", pandas, seconds(IDPAD, *command), "s")


def _memory() -> Iterator[str]:
    counts = [len(list(_photos(number).rglob("*.jpg"))) for number in range(2)]
    runs = []
    for number in range(2):
        shutil.move(_photos(number), PAD / "inbox")
        runs.append(run_to_a_verdict(PAD))
    work = f"A night with {counts[1]} new 12-megapixel photos, against {counts[0]}"
    yield cost(work, runs[0].seconds, runs[1].seconds, "s")
    yield cost("Its peak memory", runs[0].megabytes, runs[1].megabytes, "MB")
