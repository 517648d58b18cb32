"""The images that the benchmarks share, generated once and kept in build/benchmarks."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd

from idpad.detection.cards import Cards
from idpad.files import short_digest
from idpad.imaging.framing import Framing
from idpad.segmentation.starter import STARTER
from idpad.serving.cascade import load_on_cpu
from idpad.serving.lazy_image import LazyImage
from idpad.stages.cache import cached_rows
from idpad.stages.jobs import FindCards
from idpad.synthesis.sets import COUNTRIES, SetPlan, generate_set

FOLDER = Path(__file__).resolve().parents[1] / "build/benchmarks"
KNOWN, UNSEEN = COUNTRIES[:6], COUNTRIES[6:8]
# No subject, camera, printer or screen is in two of these.
TRAIN = SetPlan(240, countries=KNOWN, devices=(0, 1, 2, 3, 4, 5), skill=0.4, size=(960, 540), seed=1)
VALIDATION = replace(TRAIN, subjects=240, first_subject=1200, devices=(6, 7))
TEST = replace(TRAIN, subjects=420, first_subject=4800, devices=(8, 9, 10, 11))


def skilled(plan: SetPlan) -> SetPlan:
    """At the generator's own skill and size, where attacks leave only faint traces."""
    return replace(plan, skill=0.7, size=(1280, 720))


def generated_folder(plan: SetPlan) -> Path:
    folder = FOLDER / short_digest(repr(plan))
    if not (folder / "labels.csv").exists():
        shutil.rmtree(folder, ignore_errors=True)
        generate_set(plan, folder)
    return folder


def generated(plan: SetPlan) -> pd.DataFrame:
    return located(generated_folder(plan))


def from_variable(variable: str, folder: str = "") -> pd.DataFrame:
    if not os.environ.get(variable):
        raise SystemExit(f"Set {variable} to its folder. docs/accuracy.md says what it holds.")
    return located(Path(os.environ[variable], folder))


def located(folder: Path) -> pd.DataFrame:
    """A label file as training reads it, indexed by path, with the starter segmenter's quads."""
    table = pd.read_csv(folder / "labels.csv", dtype=str, keep_default_na=False)
    table.index = pd.Index([str(folder / path) for path in table["path"]])
    table = table.assign(group=table["subject"], origin="lab", new=True, cropped="cropped" in table)
    table = table.assign(**{name: "" for name in ("document_type", "edit_box") if name not in table})
    job = FindCards(STARTER.read_bytes())

    def locate(new):
        work = job.load(load_on_cpu)
        return (work(LazyImage.of(read(path)), cropped) for path, cropped in new["cropped"].items())

    return table.join(
        cached_rows(FOLDER / f"{job.name}.parquet", table, locate, list(job.columns)).dropna(), how="inner"
    )


def read(path: str) -> bytes:
    return Path(path).read_bytes()


def cards_of(table: pd.DataFrame, recipe) -> Cards:
    return Cards(table, read, Framing(recipe.card, recipe.margin, recipe.framing))
