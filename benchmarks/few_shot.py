"""The few-shot paper's three experiments on generated countries, and what `idpad onboard` does in their place.

As in the paper, the attack is a display. Two countries are known, and two are new.
"""

from dataclasses import replace

import cards
import numpy as np
import pandas as pd
import torch
from cards import cards_of
from recipes import outputs, preset, stage_scorer, train_stage

from idpad.detection.episodes import episodic_course
from idpad.detection.fitting import fit
from idpad.detection.networks import EmbeddingNetwork
from idpad.metrics import PadScores, bpcer_at, det_curve, eer
from idpad.serving.prototypes import logits_of
from idpad.vocabulary import BONA_FIDE

LABELS = (BONA_FIDE, "display")
KNOWN, NEW = cards.KNOWN[:2], cards.UNSEEN
BASE = replace(cards.TRAIN, labels=LABELS, subjects=48, frames=3, countries=KNOWN)
BASE_VALIDATION = replace(BASE, subjects=16, first_subject=600, frames=2)
# Five people to train and five to validate, of each new country: 80 images each.
FEW = replace(BASE, subjects=20, first_subject=800, frames=4, countries=NEW)
TEST = replace(cards.TEST, labels=LABELS, subjects=400, countries=KNOWN + NEW)
PAPER_STEPS, OUR_STEPS = 24, 40


def train_embedding(settings, train: pd.DataFrame, validation: pd.DataFrame) -> EmbeddingNetwork:
    recipe = settings.prototypes
    torch.manual_seed(settings.training.seed)
    network = EmbeddingNetwork(recipe, pretrained=True)
    fit(
        network,
        episodic_course(network, (cards_of(train, recipe), cards_of(validation, recipe)), recipe, settings.training),
    )
    return network


def nearest_prototype(network: EmbeddingNetwork, recipe, support: pd.DataFrame, rows: pd.DataFrame) -> np.ndarray:
    vectors = outputs(network, cards_of(support, recipe)).numpy()
    prototypes = np.stack([vectors[(support["label"] == label).to_numpy()].mean(0) for label in LABELS])
    logits = logits_of(outputs(network, cards_of(rows, recipe)).numpy(), prototypes, recipe.distance)
    return logits[:, 0] - logits[:, 1]


def main() -> None:
    base, validation, few, test = map(cards.generated, (BASE, BASE_VALIDATION, FEW, TEST))
    trains = few.groupby("document_type")["subject"].transform(lambda people: pd.factorize(people)[0] < 5).astype(bool)
    results = {}
    for distance in ("euclidean", "cosine"):
        settings = preset("paper", prototypes={"distance": distance, "epochs": 2, "epoch_steps": PAPER_STEPS // 2})
        for number, added in enumerate([None, *NEW], 1):
            own = few["document_type"] == added
            train = pd.concat([base, few[own & trains]])
            network = train_embedding(settings, train, pd.concat([validation, few[own & ~trains]]))
            support = train.groupby(["document_type", "label"]).head(20)
            name = f"paper {number}: {f'retrained with {added}' if added else 'known countries'}, {distance}"
            results[name] = nearest_prototype(network, settings.prototypes, support, test)

    settings = preset(
        "default", source={"epochs": 1, "epoch_steps": 250}, prototypes={"epochs": 1, "epoch_steps": OUR_STEPS}
    )
    before = stage_scorer(train_stage(settings, "source", base)[0], settings.source)(test)
    network, after = train_embedding(settings, base, validation), before.copy()
    for country in NEW:
        own = (test["document_type"] == country).to_numpy()
        after[own] = nearest_prototype(
            network, settings.prototypes, few[(few["document_type"] == country) & trains], test[own]
        )
    results |= {"idpad: source stage alone": before, "idpad: both new countries onboarded": after}

    print(
        f"\nFew-shot, generated cards: EER / BPCER10 / BPCER20 / BPCER100, {len(test) // 8} unseen people a country\n"
    )
    print(f"| experiment | {' | '.join([*KNOWN, *(f'{name} (new)' for name in NEW)])} |\n|---|{'---|' * 4}")
    curves = {}
    for name, scores in results.items():
        cells = []
        for country in KNOWN + NEW:
            own = (test["document_type"] == country).to_numpy()
            pad = PadScores.from_labels(test["label"][own], scores[own])
            curves[country, name] = det_curve(pad)
            cells.append(
                " / ".join(
                    f"{100 * point.value:.0f}" for point in [eer(pad), *(bpcer_at(pad, ap) for ap in (10, 20, 100))]
                )
            )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    draw(curves)


def draw(curves) -> None:
    from matplotlib.figure import Figure
    from scipy.special import ndtri

    figure, ticks = Figure(figsize=(13, 4.6), layout="constrained"), np.array([1, 2, 5, 10, 20, 40, 60])
    for axes, country in zip(figure.subplots(1, 4, sharey=True), KNOWN + NEW, strict=True):
        for (own, name), curve in curves.items():
            if own == country:
                style = (
                    {"linewidth": 2.5}
                    if name.startswith("idpad")
                    else {"linewidth": 1, "linestyle": "--" if "cosine" in name else "-"}
                )
                axes.plot(
                    *(ndtri(np.clip(rate, 0.002, 0.998)) for rate in (curve.apcer, curve.bpcer)), label=name, **style
                )
        limits = ndtri([0.008, 0.7])
        axes.set(title=country + " (new)" * (country in NEW), xlabel="APCER, %", xlim=limits, ylim=limits)
        axes.set_xticks(ndtri(ticks / 100), ticks)
        axes.set_yticks(ndtri(ticks / 100), ticks)
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("BPCER, %")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(cards.FOLDER / "few-shot.png", dpi=80)
    print(f"DET curves: {cards.FOLDER / 'few-shot.png'}")
