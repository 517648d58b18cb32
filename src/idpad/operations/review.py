"""Chooses the images that a person should label, and writes a page and a label file for them."""

from pathlib import Path
from typing import Any

import pandas as pd

from ..dataset.catalog import read_catalog
from ..dataset.index import Index
from ..dataset.packs import open_packs
from ..imaging.decoding import UnreadableImageError
from ..imaging.photo import Photo
from ..parallel import CORES, map_threads
from ..registry.models import Registry
from ..report.label_studio_tasks import labelling_config, tasks_json
from ..report.pages import write_privately
from ..report.pictures import jpeg_url
from ..report.review_page import PICTURE_SIDE, ReviewItem, write_review_page
from ..stages.captures import captures_to_review, score_captures
from ..stages.inference import score_images
from ..storage.store import RefusedError, uri_reader
from ..tables import spreadsheet_safe
from ..vocabulary import BONA_FIDE, UNKNOWN_TYPE
from ..workspace import Workspace

NEAR, UNLIKE, MISLABELLED = "near the threshold", "unlike anything seen", "likely mislabelled"
# Log-odds past the threshold, on the wrong side, at which the label is more likely at fault than the model.
CLEARLY = 1.0
NEWEST_LABELLED = 1000


def choose_for_review(workspace: Workspace, index: Index, champion: str, most: int) -> pd.DataFrame:
    """Rows of `path`, `why`, `score`, `labelled` and `image`, taking the three reasons in turn."""
    captures = score_captures(workspace, champion, captures_to_review(workspace, index, champion))
    captures = captures.rename(columns={"uri": "path"}).assign(labelled="", image="")
    registry = Registry(workspace.registry)
    known = set(registry.catalog_of(champion)["document_type"].replace("", UNKNOWN_TYPE))
    unlike = captures["score"].isna() | ~captures["document_type"].isin(known)
    near = captures[~unlike].sort_values("score", key=abs)

    newest = index.newest_accepted(NEWEST_LABELLED).drop_duplicates("image").set_index("image", drop=False)
    labelled = read_catalog(workspace.catalog).join(newest, how="inner").query("~confirmed")
    labelled = labelled.assign(
        score=score_images(workspace, registry.bundle(champion), labelled)["score"], labelled=labelled["label"]
    )
    # A recovered attack that the champion misses is a success of the attacker's, not a wrong label.
    doubt = (
        labelled["score"]
        .where(labelled["label"] != BONA_FIDE, -labelled["score"])
        .where(labelled["origin"] != "attacker")
    )
    doubted = labelled.loc[doubt[doubt > CLEARLY].sort_values(ascending=False).index]

    lists = {MISLABELLED: doubted, UNLIKE: captures[unlike], NEAR: near}
    rows = pd.concat(
        each[["path", "score", "labelled", "image"]].reset_index(drop=True).assign(why=why)
        for why, each in lists.items()
    )
    return rows.sort_index(kind="stable").head(most).sort_values("why", kind="stable").reset_index(drop=True)


def write_review(workspace: Workspace, rows: pd.DataFrame, champion: str, folder: Path) -> tuple[Path, Path]:
    """The page and the label file. The label column is empty: a model's verdict never becomes a label."""
    packs, read = open_packs(workspace), uri_reader(CORES)

    def item_of(row: dict[str, Any]) -> ReviewItem:
        try:
            pixels, _ = Photo(packs.read(row["image"]) if row["image"] else read(row["path"])).overview()
            picture = jpeg_url(pixels, PICTURE_SIDE)
        except RefusedError, UnreadableImageError:
            picture = None
        score = None if pd.isna(row["score"]) else row["score"]
        return ReviewItem(row["path"], row["why"], score, row["labelled"], picture)

    page, labels = folder / "review.html", folder / "labels.csv"
    items = list(map_threads(item_of, rows.to_dict("records"), "Drawing"))
    write_review_page(items, _known_labels(workspace), champion, workspace.root, page)
    sheet = rows.set_index("path").assign(label="", subject="").rename(columns={"labelled": "was"})
    write_privately(labels, spreadsheet_safe(sheet[["label", "subject", "why", "was"]]))
    return page, labels


def write_tasks(workspace: Workspace, rows: pd.DataFrame, document_root: Path, folder: Path) -> tuple[Path, Path]:
    """The tasks and the labelling interface for a Label Studio project."""
    tasks, config = folder / "label_studio_tasks.json", folder / "label_studio_config.xml"
    write_privately(tasks, tasks_json(rows["path"].tolist(), document_root.resolve()))
    write_privately(config, labelling_config(_known_labels(workspace)))
    return tasks, config


def _known_labels(workspace: Workspace) -> list[str]:
    return [BONA_FIDE, *workspace.settings.species]
