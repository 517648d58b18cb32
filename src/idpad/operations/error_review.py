"""Writes the page of a candidate's errors, in a folder that erasure clears."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..dataset.catalog import read_catalog
from ..dataset.index import Index
from ..dataset.packs import open_packs
from ..parallel import map_threads
from ..registry.ledger import Entry
from ..registry.models import Registry
from ..report.errors_page import PICTURE_SIDE, ErrorCard, choose_errors, find_errors, verdict_text, write_errors_page
from ..report.pictures import jpeg_url
from ..serving.cascade import INSPECTED
from ..serving.explanation import draw_suspicion
from ..serving.lazy_image import LazyImage
from ..serving.model import Model, Result
from ..workspace import Workspace
from .judged_scores import judged_scores

YELLOW = (255, 214, 0)


def write_errors(workspace: Workspace, index: Index, verdict: Entry, most: int) -> tuple[Path, dict[str, int], int]:
    """The page, the number of images with each change, and how many of them the page shows."""
    scores, packs = judged_scores(workspace, index, verdict), open_packs(workspace)
    errors = find_errors(scores.table)
    shown = choose_errors(errors.loc[[image for image in errors.index if image in packs]], most)
    model = Model(Registry(workspace.registry).bundle(verdict.model or ""))
    rows = shown.assign(
        image=shown.index,
        cropped=read_catalog(workspace.catalog)["cropped"].reindex(shown.index, fill_value=False),
        path=[next((file.uri for file in index.files_of(image)), "") for image in shown.index],
    )

    def card_of(row: dict[str, Any]) -> ErrorCard:
        return _draw_card(model, packs.read(row["image"]), row)

    cards = list(map_threads(card_of, rows.to_dict("records"), "Drawing"))
    notes = list(scores.notes)
    if len(cards) < len(errors):
        notes.append(f"The clearest {len(cards):,} of {len(errors):,} are shown. `--most` sets how many.")
    # One page is kept, so that pages do not pile up.
    page = workspace.pictures / "errors.html"
    write_errors_page(
        page, errors, cards, notes, model=model.id, champion=scores.champion, data_version=verdict.data_version
    )
    return page, errors["change"].value_counts().to_dict(), len(cards)


def _draw_card(model: Model, content: bytes, row: dict[str, Any]) -> ErrorCard:
    result, drawing = model.score_image(lazy := LazyImage.of(content), row["cropped"]), None
    image, reduction = lazy.photo.overview()
    if result.quad:
        quad = np.array(result.quad, np.float32)
        drawing = draw_suspicion(model.cascade, *lazy.photo.card(quad, INSPECTED))
        quad /= reduction
        width = max(2, max(image.shape) // 400)
        image = cv2.polylines(image.copy(), [quad.round().astype(np.int32)], True, YELLOW, width, cv2.LINE_AA)
    return ErrorCard(
        **{name: row[name] for name in ("image", "path", "change", "label", "document_type", "device", "split")},
        verdict=verdict_text(row["score"], row["predicted"]),
        champion_verdict=verdict_text(row.get("champion", np.nan)),
        findings=_findings(result),
        picture=jpeg_url(image, PICTURE_SIDE),
        drawing=None if drawing is None else jpeg_url(drawing, PICTURE_SIDE),
    )


def _findings(result: Result) -> str:
    stages = ", ".join(f"{stage} {score:+.2f}" for stage, score in result.stages.items() if score is not None)
    parts = {"Stages": stages, "Recognised as": result.document_type, "Problems": ", ".join(result.problems)}
    return " ".join(f"{name}: {text}." for name, text in parts.items() if text)
