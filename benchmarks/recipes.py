"""The default recipe and its three baselines, each trained on one core and timed by processor time."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import pandas as pd
import timm
import torch
from cards import FOLDER, cards_of, read
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from idpad.detection.augmentation import light
from idpad.detection.cards import Cards
from idpad.detection.edits.training import train_edit_network
from idpad.detection.linear_probe import fit_linear_head
from idpad.detection.networks import RegionNetwork
from idpad.detection.stage_training import stage_task
from idpad.files import short_digest, write_atomically
from idpad.imaging.framing import Framing
from idpad.segmentation.runtime import open_session
from idpad.settings import Settings, read_preset, settings_with
from idpad.stages.backbones import export_features
from idpad.training.devices import mixed_precision, predict
from idpad.training.fit import fit
from idpad.vocabulary import BONA_FIDE, SPECIES

torch.set_num_threads(1)
cv2.setNumThreads(1)

Scorer = Callable[[pd.DataFrame], np.ndarray]
Trained = tuple[dict[str, Scorer], float]
"""A scorer for each stage, or one named "all", and the seconds that training took."""

STAGES = ("border", "source")
MOBILENET_V2 = "mobilenetv2_100.ra_in1k"


def preset(name: str, seed: int = 0, **sections) -> Settings:
    changes = read_preset(name)
    for section, own in (sections | {"training": {"seed": seed}}).items():
        changes[section] = changes.get(section, {}) | own
    return settings_with(changes)


class Embeddings:
    """Each image is embedded once, and counts towards the training time of every fold that trains on it."""

    def __init__(self, embed: Callable[[np.ndarray], np.ndarray], framing: Framing) -> None:
        self._embed, self._framing, self._known = embed, framing, {}

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        cards = Cards(table, read, self._framing)
        for position, path in enumerate(table.index):
            if path not in self._known:
                start = time.process_time()
                self._known[path] = self._embed(cards.framing(*cards.capture(position))), time.process_time() - start
        return np.array([self._known[path][0] for path in table.index], np.float32)

    def seconds(self, table: pd.DataFrame) -> float:
        return sum(self._known[path][1] for path in table.index)


def backbone_of(settings: Settings) -> bytes:
    if not (path := FOLDER / f"features-{short_digest(settings.source.model_dump())}.onnx").exists():
        write_atomically(path, export_features(settings))
    return path.read_bytes()


def embeddings_of(settings: Settings) -> Embeddings:
    if (key := short_digest(settings.source.model_dump())) not in _EMBEDDINGS:
        session = open_session(backbone_of(settings), 1)
        _EMBEDDINGS[key] = Embeddings(
            lambda card: session.run(None, {"pixels": card[None]})[0][0].astype(np.float16),
            Framing(settings.source.card),
        )
    return _EMBEDDINGS[key]


_EMBEDDINGS: dict[str, Embeddings] = {}


def train_stage(settings: Settings, stage: str, table: pd.DataFrame) -> tuple[Scorer, float]:
    """By the product's code for the stage's method. With one epoch, early stopping has nothing to choose."""
    recipe = getattr(settings, stage)
    species = sorted(name for name in set(table["label"]) if SPECIES.get(name) == stage)
    rows = table[table["label"].isin([BONA_FIDE, *species])]
    if recipe.method == "linear_probe":
        embed = embeddings_of(settings)
        features, start = embed(rows), time.process_time()
        head, _ = fit_linear_head(features, rows, species, recipe.penalty, settings.training.recovered_weight)
        seconds = time.process_time() - start + embed.seconds(rows)
        return lambda table: -np.logaddexp.reduce(embed(table) @ head.matrix + head.bias, axis=1), seconds
    torch.manual_seed(settings.training.seed)
    start = time.process_time()
    if recipe.method == "template":
        network = train_edit_network(cards_of(rows.assign(support=False), recipe), species, recipe, settings.training)
        seconds = time.process_time() - start

        def score(table: pd.DataFrame) -> np.ndarray:
            cards = cards_of(table, recipe)
            with torch.no_grad():
                evidence = [network.eval()(torch.tensor(cards.card(at)[None]))[0] for at in range(len(cards))]
            return -torch.cat(evidence).logsumexp(1).numpy()

        return score, seconds
    network = RegionNetwork(recipe, species, recipe.pretrained)
    splits = (cards_of(rows, recipe), cards_of(rows[:0], recipe))
    fit(network, stage_task(stage, network, species, splits, recipe, settings.training))
    seconds = time.process_time() - start
    return lambda table: -outputs(network, cards_of(table, recipe), lambda out: out[0]).logsumexp(1).numpy(), seconds


def train_stages(settings: Settings, table: pd.DataFrame) -> Trained:
    """Each stage that has a species in the table."""
    trained = {
        stage: train_stage(settings, stage, table) for stage in STAGES if stage in set(table["label"].map(SPECIES))
    }
    return {stage: scorer for stage, (scorer, _) in trained.items()}, sum(seconds for _, seconds in trained.values())


def outputs(network: torch.nn.Module, cards: Cards, pick=lambda output: output) -> torch.Tensor:
    batches = (range(start, min(start + 4, len(cards))) for start in range(0, len(cards), 4))
    return torch.cat(
        [
            pick(predict(network, torch.from_numpy(np.stack([cards.card(at) for at in batch])))).float()
            for batch in batches
        ]
    )


@cache
def _probe_embeddings() -> Embeddings:
    model = timm.create_model("vit_small_patch14_dinov2.lvd142m", pretrained=True, img_size=(140, 224)).eval()
    mean, deviation = (255 * torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))

    def embed(card: np.ndarray) -> np.ndarray:
        pixels = ((torch.tensor(cv2.resize(card, (224, 140), interpolation=cv2.INTER_AREA)) - mean) / deviation)[None]
        with torch.no_grad(), mixed_precision():
            levels = model.get_intermediate_layers(
                pixels.permute(0, 3, 1, 2), [2, 5, 8, 11], return_prefix_tokens=True, norm=True
            )
        return (
            torch.cat([part for patches, prefix in levels for part in (prefix[0, 0], patches[0].mean(0))])
            .float()
            .numpy()
        )

    return Embeddings(embed, Framing((800, 504)))


def linear_probe(table: pd.DataFrame, class_weight: str | None = None) -> Trained:
    """Logistic regression on the class token and the mean patch of four blocks of DINOv2-small, one for each stage."""
    embed, stages = _probe_embeddings(), table["label"].map(SPECIES)
    features, start = embed(table), time.process_time()

    def train(own: pd.Series) -> Scorer:
        regression = LogisticRegression(alpha=100, max_iter=1000, class_weight=class_weight)
        model = make_pipeline(StandardScaler(), regression).fit(features[own], table["label"][own])

        def score(rows: pd.DataFrame) -> np.ndarray:
            chances, bona_fide = model.predict_log_proba(embed(rows).astype(float)), model.classes_ == BONA_FIDE
            return chances[:, bona_fide][:, 0] - np.logaddexp.reduce(chances[:, ~bona_fide].clip(-50), axis=1)

        return score

    scorers = {stage: train(stages.isna() | (stages == stage)) for stage in STAGES if stage in set(stages)}
    return scorers, time.process_time() - start + embed.seconds(table)


@dataclass(frozen=True)
class FineTune:
    """A whole pretrained network from timm, on whole cards, with one head for all classes, channels-last."""

    card: tuple[int, int]
    learning_rate: float
    network: str = MOBILENET_V2
    batch: int = 8

    def train(self, table: pd.DataFrame, seconds: float, seed: int = 0) -> Trained:
        torch.manual_seed(seed)
        rng, classes = (
            np.random.default_rng(seed),
            sorted(set(table["label"]), key=lambda name: (name != BONA_FIDE, name)),
        )
        network = _Normalised(timm.create_model(self.network, pretrained=True, num_classes=len(classes)))
        torch.nn.init.normal_(network.model.classifier.weight, std=0.01)
        network.to(memory_format=torch.channels_last).train()
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.01, fused=True)
        cards, targets = (
            Cards(table, read, Framing(self.card)),
            torch.tensor(table["label"].map(classes.index).to_numpy()),
        )
        start = time.process_time()
        while (done := (time.process_time() - start) / seconds) < 1:
            optimiser.param_groups[0]["lr"] = (
                self.learning_rate * min(1, 0.1 + done / 0.1) * (1 + math.cos(math.pi * done)) / 2
            )
            drawn = rng.integers(len(table), size=self.batch)
            pixels = torch.from_numpy(np.stack([light(rng, cards.card(int(at))) for at in drawn]))
            with mixed_precision():
                loss = torch.nn.functional.cross_entropy(network(pixels), targets[drawn])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

        def score(rows: pd.DataFrame) -> np.ndarray:
            logits = outputs(network, Cards(rows, read, Framing(self.card)))
            return (logits[:, 0] - logits[:, 1:].logsumexp(1)).numpy()

        return {"all": score}, seconds


class _Normalised(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        mean, deviation = (255 * torch.tensor(self.model.pretrained_cfg[key]) for key in ("mean", "std"))
        return self.model(((pixels - mean) / deviation).permute(0, 3, 1, 2))
