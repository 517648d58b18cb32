"""The calibrate stage."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
import safetensors.numpy

from ..dataset.catalog import among, write_table
from ..detection.calibration import Thresholds, table_lines, thresholds_without_each
from ..detection.calibration import calibrate as choose_thresholds
from ..detection.prototypes import Vectors
from ..detection.routing import build_routes
from ..files import write_atomically
from ..progress import console
from ..serving.bundle import ARRAYS, DESIGN, SEGMENTER, Bundle, Lineage
from ..serving.cascade import TEMPLATES, Cascade, prototypes_key
from ..serving.config import ANY_DESIGN, ModelConfig, Route
from ..serving.document_types import MIN_HOLDERS
from ..serving.lazy_image import LazyImage
from ..settings import GateRules
from ..vocabulary import BONA_FIDE, STAGES, UNKNOWN_TYPE, Quad
from ..workspace import Workspace
from .document_types import document_types
from .export import network_files
from .inference import map_cards, score_images
from .loading import pipeline_loader
from .plans import HELD_OUT_IMAGES, IMAGES, LEFT_OUT, OUTCOME, PLAN, THRESHOLDS, CalibrationPlan, TrainingOutcome

# Above every score, because a very poor photograph gets a response only if it is rejected.
DRAFT_THRESHOLD = 1e6


def calibrate(workspace: Workspace) -> None:
    builder, folder = _ModelBuilder(workspace), workspace.candidate / "calibration"
    builder.learn_document_types()
    builder.make_prototypes()
    thresholds = builder.set_thresholds()
    write_table(builder.score_left_out(), folder / LEFT_OUT)
    for name, content in (builder.files() | {THRESHOLDS: thresholds.model_dump_json(indent=1).encode()}).items():
        write_atomically(folder / name, content)
    console.print("\n".join(f"  {line}" for line in table_lines(thresholds)))


class _ModelBuilder:
    """Adds type templates, prototypes and thresholds to the trained networks. Each step runs the serving code."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._settings = workspace, workspace.settings
        self._plan = CalibrationPlan.read(workspace.manifests / "calibrate" / PLAN)
        self._support = pd.read_parquet(workspace.candidate / "cards/calibrate.parquet")
        self._held_out = pd.read_parquet(workspace.manifests / "calibrate" / HELD_OUT_IMAGES)
        self._outcomes = outcomes = {
            stage: TrainingOutcome.read(workspace.candidate / stage / OUTCOME) for stage in STAGES
        }
        networks = {stage: outcome.config for stage, outcome in outcomes.items() if outcome.config}
        self._networks = {name: path.read_bytes() for name, path in network_files(workspace, networks).items()}
        self._config = ModelConfig(
            networks=networks, uncovered=self._plan.uncovered, provisional=self._plan.provisional
        )
        self._arrays: dict[str, Vectors] = {}
        self._described: dict[str, tuple[Vectors, dict[str, float]]] = {}

    def files(self) -> dict[str, bytes]:
        return {DESIGN: self._config.model_dump_json(indent=1).encode(), ARRAYS: safetensors.numpy.save(self._arrays)}

    def learn_document_types(self) -> None:
        least, templates = document_types(self._workspace, self._support)
        self._config.document_types, self._arrays[TEMPLATES] = least, templates
        for name, template in zip(least, templates, strict=True):
            if least[name] == ANY_DESIGN:
                console.print(f"  Images of type {name} share no artwork, so this model refuses no design as unknown.")
            elif not template.any() and name != UNKNOWN_TYPE:
                console.print(f"  Type {name} cannot be recognised yet. Add cards of {MIN_HOLDERS} or more people.")

    def make_prototypes(self) -> None:
        if "prototypes" in self._config.networks:
            for name, (route, directions) in self._routes(self._support).items():
                self._config.routes[name], self._arrays[prototypes_key(name)] = route, directions

    def set_thresholds(self) -> Thresholds:
        thresholds = choose_thresholds(*self._calibration_input)
        self._config.thresholds.update(thresholds.stages)
        return thresholds

    @cached_property
    def _calibration_input(self) -> tuple[pd.DataFrame, float, GateRules, pd.DataFrame]:
        images = pd.concat([self._held_out.assign(guarded=False), self._support[self._support["guarded"]]])
        table = images[["label", "subject", "pinned"]].join(scores := self._stage_scores(images))
        table["stage"] = [self._stage_for(*pair) for pair in zip(images["label"], images["document_type"], strict=True)]
        # Training images are a species of their own without subjects, so that they count towards no bound.
        table.loc[images["guarded"], ["label", "subject"]] = ["recovered training attacks", ""]
        pins = self._with_left_out(scores[(images["pinned"] & (images["label"] != BONA_FIDE))[scores.index]])
        return table, self._settings.calibration.target_apcer, self._settings.gate, pins

    def score_left_out(self) -> pd.DataFrame:
        """The `score` of each onboarded image and recent sample, as it would be had its person taught nothing.

        An image that a network trained on has none, since training the network again would take too long.
        """
        images = self._support[self._support["onboarded"] | self._support["recent_sample"]]
        for stage in ("border", "source"):
            if stage in self._config.networks and not self._outcomes[stage].left_out:
                trained = pd.read_parquet(self._workspace.manifests / stage / IMAGES).query("not support")
                images = images[images["onboarded"] | ~among(images.index, trained.index)]
        scores = self._with_left_out(self._stage_scores(images))
        routed = {name for route in self._config.routes.values() for name in (BONA_FIDE, *route.species)}
        taught = images[images["label"].isin(routed) & images.index.isin(scores.index)]
        for person, rows in taught.groupby("group"):
            score = self._prototype_scorer_without(person)
            scores.loc[rows.index, "prototypes"] = map_cards(self._workspace, rows, score, "Leaving a person out")
        pinned = images.loc[images.index.isin(self._calibration_input[-1].index), "group"]
        thresholds = thresholds_without_each(pinned, *self._calibration_input).reindex(scores.index)
        margins = (scores - thresholds.fillna(self._config.thresholds)).min(axis=1)
        return images[["onboarded"]].assign(score=margins.astype(float))

    def _with_left_out(self, scores: pd.DataFrame) -> pd.DataFrame:
        """Each score replaced by the one with the image's person left out, where its stage gives that."""
        scores = scores.copy()
        for stage in scores.columns:
            scores.update(pd.Series(self._outcomes[stage].left_out, name=stage, dtype=float))
        return scores

    def _stage_scores(self, images: pd.DataFrame) -> pd.DataFrame:
        """Through a draft of the bundle, so that the same images get no response as in the gate."""
        stages = [stage for stage in self._config.networks if stage != "prototypes" or self._config.routes]
        config = self._config.model_copy(update={"thresholds": dict.fromkeys(stages, DRAFT_THRESHOLD)})
        files = self._networks | self.files() | {DESIGN: config.model_dump_json().encode()}
        files[SEGMENTER] = (self._workspace.manifests / SEGMENTER).read_bytes()
        draft = Bundle.of(files, Lineage(data_version="", code_version="", parent=None, stages={}, settings={}))
        scores = score_images(self._workspace, draft, images)
        return scores.loc[scores["score"].notna(), stages] + DRAFT_THRESHOLD

    def _stage_for(self, label: str, document_type: str) -> str | None:
        """The stage whose job it is to catch this species on this type."""
        route = self._config.routes.get(document_type if document_type in self._config.document_types else UNKNOWN_TYPE)
        return "prototypes" if route and label in route.species else self._settings.species.get(label)

    def _prototype_scorer_without(self, person: str) -> Callable[[LazyImage, Quad], float]:
        cascade = self._cascade
        cascade.routes = self._routes(self._support[self._support["group"] != person])

        def score(image: LazyImage, quad: Quad) -> float:
            findings = cascade.examine(image, quad, cascade.recognise(image, quad))
            return next((found.score for found in findings if found.stage == "prototypes"), np.nan)

        return score

    def _routes(self, support: pd.DataFrame) -> dict[str, tuple[Route, Vectors]]:
        return build_routes(support, self._describe, self._plan.roles, self._settings.prototypes.distance)

    def _describe(self, images: pd.Index) -> tuple[Vectors, pd.DataFrame]:
        if new := [image for image in images if image not in self._described]:
            cascade, stands_in = self._cascade, bool(self._plan.roles.stand_ins)

            def describe(image: LazyImage, quad: Quad) -> tuple[Vectors, dict[str, float]]:
                evidence = cascade.evidence("source", image, quad) if stands_in else {}
                return cascade.run("prototypes", image, quad), evidence

            found = map_cards(self._workspace, self._support.loc[new], describe, "Making prototypes")
            self._described.update(zip(new, found, strict=True))
        vectors, evidence = zip(*(self._described[image] for image in images), strict=True)
        return np.array(vectors), pd.DataFrame(evidence)

    @cached_property
    def _cascade(self) -> Cascade:
        """With the networks and the templates. Its routes are set by whoever needs them."""
        return Cascade(self._networks | self.files(), pipeline_loader(self._workspace))
