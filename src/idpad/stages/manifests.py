"""Writes what each stage of dvc.yaml depends on. A manifest changes only when its stage has to run."""

import json
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from .. import __version__
from ..dataset.catalog import TRAIN, among, read_catalog, version_of, write_table
from ..dataset.columns import MANIFEST_COLUMNS
from ..dataset.samples import balanced_sample, is_judged, spread, stopping_subjects
from ..files import sha256, short_digest, write_atomically
from ..registry.models import Registry
from ..serving.bundle import SEGMENTER, Lineage, StageLineage
from ..settings import MODEL_SECTIONS, Settings
from ..vocabulary import BONA_FIDE, STAGES
from ..workspace import Workspace
from .calibration_manifest import write_calibration_manifest
from .onboarding import images_for_networks
from .plans import IMAGES, PARENT_NETWORK, PARENT_WEIGHTS, PLAN, REGISTERED, STOPPING, TrainingPlan
from .seen_subjects import judged_catalog
from .warm_start import Parent, is_new, recipe_digest, start_from

SCALING_IMAGES = 256
"""Enough to measure the deviation of each frozen feature."""


def write_manifests(workspace: Workspace, data_version: str, full: bool, keep_networks: bool) -> None:
    """`full` forbids warm starts. With `keep_networks`, the champion's are taken as they are."""
    settings, catalog = workspace.settings, read_catalog(workspace.catalog)
    registry = Registry(workspace.registry)
    champion, parent = registry.champion(), None
    if start := champion if keep_networks else registry.starting_point():
        parent = Parent.load(registry, start, catalog, settings)

    segmenter = (workspace.manifests / SEGMENTER).read_bytes()
    usable = images_for_networks(catalog, settings.training.min_type_subjects)
    # Refitting the linear probe takes seconds and a few people are enough for it, so onboarded images teach it too.
    refits = settings.source.method == "linear_probe"
    learnt = {
        "border": _species_to_learn(usable, settings, "border", settings.training.min_subjects),
        "source": _species_to_learn(catalog, settings, "source", 1)
        if refits
        else _species_to_learn(usable, settings, "source", settings.training.min_subjects),
    }
    # Prototypes learn what any attack looks like, but copies are what they are asked about most.
    learnt["prototypes"] = learnt["source"] or learnt["border"]
    lineage = {}
    for stage in STAGES:
        method = getattr(settings, stage).method
        own_parent = None if method in ("linear_probe", "shared") else parent
        if own_parent and keep_networks:
            learnt[stage] = own_parent.species(stage)
        rows = _rows_of(catalog if method == "linear_probe" else usable, learnt[stage], settings, stage)
        if method == "template":
            rows = _with_onboarded(rows, catalog, usable).join(catalog["pinned"])
        recipe = recipe_digest(settings, stage)
        digest = short_digest([version_of(rows), recipe, sha256(segmenter), __version__])
        if own_parent and keep_networks:
            earlier = own_parent.bundle.contents.lineage.stages[stage].digest
            digest = short_digest([earlier, digest]) if method == "template" else earlier
        plan = TrainingPlan(
            lineage=StageLineage(digest=digest, parent=None, warm_starts=0), species=learnt[stage], recipe=recipe
        )
        lineage[stage] = _write_training_manifest(workspace, stage, rows, plan, own_parent, full, keep_networks).lineage

    judged = judged_catalog(workspace, catalog)
    write_calibration_manifest(workspace, judged, usable, {stage: learnt[stage] for stage in ("border", "source")})
    export = lineage_of(workspace, data_version, lineage)
    if parent and keep_networks:
        export.settings["training"] = parent.bundle.contents.lineage.settings["training"]
    write_last_manifests(workspace, judged, export)


def lineage_of(workspace: Workspace, data_version: str, stages: dict[str, StageLineage]) -> Lineage:
    return Lineage(
        data_version=data_version,
        code_version=__version__,
        parent=Registry(workspace.registry).champion(),
        stages=stages,
        settings=workspace.settings.model_dump(mode="json", include=MODEL_SECTIONS, exclude={"training": {"weights"}}),
    )


def write_last_manifests(workspace: Workspace, judged: pd.DataFrame, lineage: Lineage) -> None:
    """Those of the export and evaluate stages, and whether the model is a registered one."""
    write_table(judged[is_judged(judged)], workspace.manifests / "evaluate" / IMAGES)
    write_atomically(workspace.manifests / "export.json", lineage.model_dump_json(indent=1).encode())
    write_atomically(workspace.manifests / REGISTERED, json.dumps(lineage.registered).encode())


def is_registered(workspace: Workspace) -> bool:
    return (path := workspace.manifests / REGISTERED).exists() and json.loads(path.read_bytes())


def _species_to_learn(images: pd.DataFrame, settings: Settings, stage: str, min_subjects: int) -> list[str]:
    people = images[images["split"] == TRAIN].groupby("label")["group"].nunique()
    enough = people.index[people >= min_subjects] if BONA_FIDE in people else []
    return [name for name in sorted(enough) if settings.species.get(name) == stage]


def _rows_of(images: pd.DataFrame, species: list[str], settings: Settings, stage: str) -> pd.DataFrame:
    """What a stage trains on and is validated on. All of it is from the training split."""
    train, recipe = images[images["split"] == TRAIN], getattr(settings, stage)
    rows = train[train["label"].isin([BONA_FIDE, *species])]
    if recipe.method == "shared":
        rows = balanced_sample(rows[rows["label"] == BONA_FIDE], SCALING_IMAGES)
    elif not species:
        # Without episodes the prototypical network is still exported, and a few images must confirm that.
        rows = rows.head(2)
    else:
        each = max(1, recipe.validation_images // (1 + len(species)))
        stops = rows["group"].isin(stopping_subjects(rows, settings.training.stopping_share, each))
        stopping = spread(rows[stops], ["label"], each).assign(split=STOPPING)
        most = len(rows) if recipe.method == "fine_tune" else settings.training.max_images
        rows = pd.concat([balanced_sample(rows[~stops], most), stopping])
    return rows[MANIFEST_COLUMNS].assign(support=False)


def _with_onboarded(rows: pd.DataFrame, catalog: pd.DataFrame, usable: pd.DataFrame) -> pd.DataFrame:
    """Add the onboarded bona fide images, which give their type a template and train nothing."""
    onboarded = catalog[~among(catalog.index, usable.index) & (catalog["label"] == BONA_FIDE)]
    return pd.concat([rows, onboarded.loc[onboarded["split"] == TRAIN, MANIFEST_COLUMNS].assign(support=True)])


def _write_training_manifest(
    workspace: Workspace,
    stage: str,
    rows: pd.DataFrame,
    plan: TrainingPlan,
    parent: Parent | None,
    full: bool,
    keep_networks: bool,
) -> TrainingPlan:
    folder = workspace.manifests / stage
    # What a network learnt from an image that is gone would live on in every warm start from it.
    if (
        parent
        and (parent.removed_images["label"].isin([BONA_FIDE, *parent.species(stage)]) | (stage == "prototypes")).any()
    ):
        full = True
    if (folder / PLAN).exists():
        existing = TrainingPlan.read(folder / PLAN)
        same = (existing.lineage.digest, existing.recipe) == (plan.lineage.digest, plan.recipe)
        if same and not (full and existing.lineage.parent):
            return existing
    new, files = pd.Series(True, rows.index), {}
    if parent and (warm := start_from(parent, workspace.settings, stage, rows, plan, full, keep_networks)):
        plan, files = warm, {PARENT_WEIGHTS: parent.bundle.files[f"{stage}.safetensors"]}
        if plan.kept:
            files[PARENT_NETWORK] = parent.bundle.files[f"{stage}.onnx"]
        new = is_new(rows, parent, stage)
    write_stage_manifest(folder, rows.assign(new=new), plan, files)
    return plan


def write_stage_manifest(folder: Path, rows: pd.DataFrame, plan: TrainingPlan, files: Mapping[str, bytes]) -> None:
    # The plan goes first and comes back last, so that a half-written manifest is never used.
    for name in (PLAN, PARENT_WEIGHTS, PARENT_NETWORK):
        (folder / name).unlink(missing_ok=True)
    for name, content in files.items():
        write_atomically(folder / name, content)
    write_table(rows, folder / IMAGES)
    plan.write(folder / PLAN)


def planned_for_rolled_back_model(workspace: Workspace) -> bool:
    """Whether the manifests were written under a champion since rolled back. They may pin its weights."""
    path = workspace.manifests / "export.json"
    champion = Lineage.model_validate_json(path.read_bytes()).parent if path.exists() else None
    registry = Registry(workspace.registry)
    return champion != registry.champion() and champion in registry.ledger.rolled_back()
