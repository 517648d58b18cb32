"""Whether a stage keeps its parent's network, starts from its weights, or is trained from the start."""

from dataclasses import dataclass

import pandas as pd

from ..dataset.catalog import TRAIN, among
from ..dataset.samples import is_recovered_or_pinned
from ..files import short_digest
from ..registry.models import Registry
from ..serving.bundle import Bundle, Lineage, StageLineage
from ..settings import Settings, stored_settings
from ..vocabulary import BONA_FIDE, UNKNOWN_TYPE
from .onboarding import established_types, images_for_networks
from .plans import TrainingPlan

NOVELTY = 0.1
"""A night that adds a smaller share to their images leaves the template method's network and the embedding as they
are, up to `training.full_every` times in a row."""


@dataclass(frozen=True)
class Parent:
    """The model that a night builds on."""

    bundle: Bundle
    trained: pd.DataFrame
    """The images that its networks learnt from."""
    onboarded: pd.DataFrame
    """Its other training images, which only gave their type a template."""
    removed_images: pd.DataFrame
    """Those of its training images that have since been erased, withdrawn or given another label."""

    @classmethod
    def load(cls, registry: Registry, model: str, catalog: pd.DataFrame, settings: Settings) -> Parent:
        then = registry.catalog_of(model)
        then = then[then["split"] == TRAIN]
        trained = images_for_networks(then, settings.training.min_type_subjects)
        onboarded = then[~among(then.index, trained.index)]
        return cls(registry.bundle(model), trained, onboarded, registry.removed_images(model, catalog))

    def species(self, stage: str) -> list[str]:
        networks = self.bundle.config.networks
        return networks[stage].species if stage in networks else []


def recipe_digest(settings: Settings, stage: str) -> str:
    recipes = [getattr(settings, stage), *([settings.source] if getattr(settings, stage).method == "shared" else [])]
    return short_digest(
        [*(each.model_dump() for each in recipes), settings.training.seed, settings.training.recovered_weight]
    )


def start_from(
    parent: Parent,
    settings: Settings,
    stage: str,
    rows: pd.DataFrame,
    plan: TrainingPlan,
    full: bool,
    keep_networks: bool,
) -> TrainingPlan | None:
    """`plan`, changed to keep the parent's network or to start from its weights. None if it can do neither."""
    contents, recipe = parent.bundle.contents, getattr(settings, stage)
    config = parent.bundle.config.networks.get(stage)
    if config is None or config.frozen:
        return None
    earlier, plan = contents.lineage.stages[stage], plan.model_copy(update={"parent_species": config.species})
    if earlier.digest == plan.lineage.digest and not (full and earlier.parent):
        return plan.model_copy(update={"lineage": earlier, "kept": config})
    new = rows[is_new(rows, parent, stage)]
    if keep_networks:
        # The template method: the parent's head, with new templates. Later nights take its images as learnt, so the
        # next one is told if the head has to be trained.
        is_due = full or _needs_training(parent, settings, rows, new[~new["support"]])
        plan.lineage.warm_starts = settings.training.full_every if is_due else earlier.warm_starts
        return plan
    same_recipe = recipe_digest(stored_settings(contents.lineage.settings), stage) == plan.recipe
    # A parent of 0.1.0 has no such setting: it stopped by held-out subjects, and trained on the stopping subjects.
    same_subjects = _stopping_share(contents.lineage) == settings.training.stopping_share
    if full or not same_recipe or not same_subjects or earlier.warm_starts >= settings.training.full_every:
        return None
    # The template method has no warm start.
    if recipe.method == "template" and (plan.species != config.species or _needs_training(parent, settings, rows, new)):
        return None
    plan.lineage = StageLineage(digest=plan.lineage.digest, parent=contents.model, warm_starts=earlier.warm_starts + 1)
    if recipe.method == "template" or (stage == "prototypes" and len(new) < NOVELTY * len(rows)):
        plan.kept = config
    return plan


def _needs_training(parent: Parent, settings: Settings, rows: pd.DataFrame, new: pd.DataFrame) -> bool:
    """For the template method: much is `new`, a design needs its template, or an attack is to be learnt at once."""
    types = established_types(parent.trained, settings.training.min_type_subjects).difference(["", UNKNOWN_TYPE])
    needs_template = (new["label"] == BONA_FIDE) & ~new["document_type"].isin(types)
    return len(new) >= NOVELTY * len(rows) or bool((needs_template | is_recovered_or_pinned(new)).any())


def is_new(rows: pd.DataFrame, parent: Parent, stage: str) -> pd.Series:
    """An image whose document type was corrected counts as new."""

    def is_in(earlier: pd.DataFrame) -> pd.Series:
        return earlier["document_type"].reindex(rows.index) == rows["document_type"]

    known = [BONA_FIDE, *parent.species(stage)] if stage != "prototypes" else rows["label"]
    return ~(is_in(parent.trained) | (rows["support"] & is_in(parent.onboarded))) | ~rows["label"].isin(known)


def _stopping_share(lineage: Lineage) -> float | None:
    training = lineage.settings["training"]
    return training.get("stopping_share") if isinstance(training, dict) else None
