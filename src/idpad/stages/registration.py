"""The manifests of a model that the user brings. It takes the source stage's place, and the others are left out."""

from dataclasses import dataclass

import numpy as np

from ..dataset.catalog import TRAIN, read_catalog
from ..dataset.columns import MANIFEST_COLUMNS
from ..dataset.samples import balanced_sample
from ..detection.registered import fit_scale
from ..files import sha256, short_digest
from ..metrics.confusion import ATTACK
from ..serving.bundle import SEGMENTER, StageLineage
from ..serving.config import NetworkConfig
from ..vocabulary import STAGES
from ..workspace import Workspace
from .calibration_manifest import write_calibration_manifest
from .inference import run_job, run_network
from .jobs import FindCards
from .manifests import lineage_of, write_last_manifests, write_stage_manifest
from .plans import PARENT_NETWORK, TrainingPlan
from .seen_subjects import judged_catalog
from .warm_start import recipe_digest

SCALE_IMAGES = 300


@dataclass(frozen=True)
class OwnModel:
    content: bytes
    size: tuple[int, int]
    whole_image: bool

    @property
    def checksum(self) -> str:
        return sha256(self.content)


def write_registered_manifests(workspace: Workspace, data_version: str, model: OwnModel) -> None:
    """The model's scores are checked first, on training images, so that a faulty one reads no held-out subject."""
    catalog = read_catalog(workspace.catalog)
    sample = balanced_sample(catalog[catalog["split"] == TRAIN], SCALE_IMAGES)[MANIFEST_COLUMNS]
    quads = run_job(workspace, FindCards((workspace.manifests / SEGMENTER).read_bytes()), sample).dropna()
    config = NetworkConfig(card=model.size, framing="whole" if model.whole_image else "rectified", species=[ATTACK])
    cards = sample.join(quads, how="inner")
    scores = run_network(workspace, model.content, config, cards)
    config.registered = fit_scale(np.array(scores, float).ravel(), cards)

    stages = {}
    for stage in STAGES:
        own = stage == "source"
        stages[stage] = StageLineage(digest=short_digest([model.checksum, stage]), parent=None, warm_starts=0)
        recipe = recipe_digest(workspace.settings, stage)
        plan = TrainingPlan(lineage=stages[stage], species=[], recipe=recipe, kept=config if own else None)
        rows = (sample if own else sample[:0]).assign(support=True, new=False)
        write_stage_manifest(workspace.manifests / stage, rows, plan, {PARENT_NETWORK: model.content} if own else {})
    judged = judged_catalog(workspace, catalog, model.checksum)
    write_calibration_manifest(
        workspace, judged, catalog, {"source": list(workspace.settings.species)}, registered=True
    )
    lineage = lineage_of(workspace, data_version, stages)
    write_last_manifests(workspace, judged, lineage.model_copy(update={"registered": True}))
