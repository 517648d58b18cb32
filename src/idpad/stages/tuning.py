"""The starter segmenter, fine-tuned on the workspace's own quads."""

from functools import partial

import pandas as pd
from pydantic import BaseModel

from ..dataset.catalog import TRAIN, read_catalog
from ..dataset.packs import open_packs
from ..dataset.samples import spread
from ..errors import InputError
from ..files import short_digest, write_atomically
from ..imaging.decoding import decode
from ..segmentation.annotations import Annotation, parse_quad
from ..segmentation.starter import STARTER
from ..serving.bundle import SEGMENTER
from ..workspace import Workspace

MIN_IMAGES = 10
RECORD = "segmenter.json"


class Tuning(BaseModel):
    recipe: str
    images: list[str]


def write_segmenter(workspace: Workspace) -> None:
    """Put the segmenter among the manifests. Every network is retrained when it changes, so it seldom does:
    when its settings change, an image that it learnt from is gone, or the annotated images have doubled."""
    settings, record = workspace.settings, workspace.manifests / RECORD
    if not settings.segmenter.fine_tune:
        record.unlink(missing_ok=True)
        write_atomically(workspace.manifests / SEGMENTER, STARTER.read_bytes())
        return
    catalog = read_catalog(workspace.catalog)
    annotated = catalog[(catalog["split"] == TRAIN) & (catalog["quad"] != "")]
    rows = spread(
        annotated,
        ["document_type"],
        max(1, settings.segmenter.max_images // max(1, annotated["document_type"].nunique())),
    )
    recipe = short_digest([settings.segmenter.model_dump(), settings.training.seed])
    if record.exists():
        earlier = Tuning.model_validate_json(record.read_bytes())
        if (
            earlier.recipe == recipe
            and set(earlier.images) <= set(annotated.index)
            and len(rows) < 2 * len(earlier.images)
        ):
            return
    record.unlink(missing_ok=True)
    write_atomically(workspace.manifests / SEGMENTER, _fine_tune(workspace, rows, short_digest([recipe, *rows.index])))
    write_atomically(record, Tuning(recipe=recipe, images=rows.index.tolist()).model_dump_json().encode())


def _fine_tune(workspace: Workspace, rows: pd.DataFrame, digest: str) -> bytes:
    from ..segmentation.training import FINE_TUNING_RATE, Recipe, fine_tune

    packs, settings = open_packs(workspace), workspace.settings
    annotations = [
        Annotation(partial(lambda image: decode(packs.read(image)), image), document_type, quad)
        for image, document_type, text in rows[["document_type", "quad"]].itertuples()
        if (quad := parse_quad(text)) is not None
    ]
    if len(annotations) < MIN_IMAGES:
        raise InputError(
            f"segmenter.fine_tune needs {MIN_IMAGES} training images with a clockwise `quad`, and there are "
            f"{len(annotations)}. Add quads to the label files, or set it to false."
        )
    steps = settings.segmenter.steps
    recipe = Recipe(
        steps,
        learning_rate=FINE_TUNING_RATE,
        subjects=min(Recipe.subjects, 2 + steps // 25),
        seed=settings.training.seed,
    )
    return fine_tune(STARTER.read_bytes(), annotations, recipe, workspace.cache / f"checkpoint-{digest}.pt")
