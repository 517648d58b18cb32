"""The default recipe against the recipe of 0.1.0, a fine-tuned MobileNetV2 and a linear probe, on the same images.

    python benchmarks/detectors.py [screens] [forgeries] [generated] [default] [fast] [0.1.0] [fine-tune] [probe]

With no argument it runs every recipe on every set, in one to two hours of one core. `forgeries` needs IDPAD_TEST_DATA,
and `screens` needs IDPAD_RECAPTURES: a folder of cropped photos whose labels.csv names each one's source as `device`.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace

import cards
import numpy as np
import pandas as pd
from recipes import FineTune, Trained, linear_probe, preset, train_stages
from tables import eer_with_interval

from idpad.detection.calibration import calibrate
from idpad.vocabulary import BONA_FIDE, SPECIES

Recipe = Callable[[pd.DataFrame], Trained]

MATCHED_SCENES = ["s01", "s02", "s08", "s09"]
NOT_DESIGNED_ON = ["s03", "s08", "s10"]


def recipes(fine_tune: FineTune, seconds: float) -> Iterator[tuple[str, Recipe]]:
    """The fine-tune gets `seconds`, or the default's time if that was more."""
    steps = {"border": {"epochs": 1, "epoch_steps": 750}, "source": {"epochs": 1, "epoch_steps": 750}}
    times = [seconds]

    def default(table: pd.DataFrame) -> Trained:
        times.append((trained := train_stages(preset("default"), table))[1])
        return trained

    every: dict[str, Recipe] = {
        "default": default,
        "fast": lambda table: train_stages(preset("fast"), table),
        "0.1.0": lambda table: train_stages(preset("fine_tune", **steps), table),
        "fine-tune": lambda table: fine_tune.train(table, max(times)),
        "probe": linear_probe,
    }
    named = [name for name in every if name in sys.argv]
    return ((name, every[name]) for name in named or every)


def cross_validate(
    recipe: Recipe, table: pd.DataFrame, fold: pd.Series, barred: pd.Series
) -> tuple[pd.DataFrame, float]:
    """The table with each image's `score` from the fold that left it out, and the mean training time.

    `barred` is a second fold that an image may not train for.
    """
    scores, times = pd.Series(np.nan, table.index), []
    for left_out in sorted(set(fold)):
        scorers, seconds = recipe(table[(fold != left_out) & (barred != left_out)])
        (score,) = scorers.values()
        scores[fold == left_out] = score(table[fold == left_out])
        times.append(seconds)
    return table.assign(score=scores), float(np.mean(times))


def screens_in_folds() -> tuple[pd.DataFrame, pd.Series]:
    table = cards.from_variable("IDPAD_RECAPTURES")
    return table, (table["device"].str[1:].astype(int) - 1) % 3


def screens() -> None:
    table, fold = screens_in_folds()
    parts = {"all": table["device"].unique(), "matched scenes": MATCHED_SCENES, "not designed on": NOT_DESIGNED_ON}
    header(f"Real screens: {len(table):,} photos, three folds by source", [*parts, "range over sources"])
    for name, recipe in recipes(FineTune((448, 288), 1e-3), 75):
        scored, seconds = cross_validate(recipe, table, fold, fold)
        cells = [eer_with_interval(scored[scored["device"].isin(sources)]) for sources in parts.values()]
        by_source = sorted(float(eer_with_interval(own).partition("%")[0]) for _, own in scored.groupby("device"))
        row(name, [*cells, f"{by_source[0]} to {by_source[-1]}%"], seconds)


def forgeries() -> None:
    table = cards.from_variable("IDPAD_TEST_DATA", "forgeries")
    fold = pd.Series(pd.factorize(table["subject"], sort=True)[0] % 5, table.index)
    # A left-out person's portrait or field may not reach training as a donor's part either.
    donors = table["donor"].map(dict(zip(table["subject"], fold, strict=True)))
    header(f"Real forgeries: {len(table)} cards, five folds by subject", ["all", "not designed on"])
    for name, recipe in recipes(FineTune((448, 288), 1e-3), 45):
        if name == "fast":  # It has the default's border stage.
            continue
        scored, seconds = cross_validate(recipe, table, fold, donors)
        row(name, [eer_with_interval(scored), eer_with_interval(scored[fold >= 2])], seconds)


def generated() -> None:
    sizes = ((cards.TRAIN, 120), (cards.VALIDATION, 30), (cards.TEST, 120))
    train, validation, test = (cards.generated(cards.skilled(replace(plan, subjects=count))) for plan, count in sizes)
    header(
        f"Generated, skill 0.7: {len(test):,} images of unseen people and devices", [*SPECIES, "cascade, worst species"]
    )
    for name, recipe in recipes(FineTune((160, 104), 1e-3), 130):
        scorers, seconds = recipe(train)
        scores, thresholds = (
            pd.DataFrame({stage: score(test) for stage, score in scorers.items()}, test.index),
            {"all": 0},
        )
        cells = [
            eer_with_interval(
                test.assign(score=scores.get(stage, scores.get("all")))[test["label"].isin([BONA_FIDE, species])]
            )
            for species, stage in SPECIES.items()
        ]
        if "all" not in scorers:
            # The small preset's limits suit this many validation subjects.
            held_out = validation[["label", "subject"]].assign(
                **{stage: own(validation) for stage, own in scorers.items()}
            )
            thresholds = calibrate(held_out, preset("small").calibration.target_apcer, preset("small").gate).stages
        cascade = test.assign(score=(scores - pd.Series(thresholds)).min(axis=1))
        row(name, [*cells, eer_with_interval(cascade)], seconds)


def header(title: str, columns: list[str]) -> None:
    print(f"\n{title}\n\n| recipe | {' | '.join(columns)} | training |\n{'|---' * (len(columns) + 2)}|")


def row(name: str, cells: list[str], seconds: float) -> None:
    print(f"| {name} | {' | '.join(cells)} | {seconds:.0f} s |", flush=True)


if __name__ == "__main__":
    parts = [screens, forgeries, generated]
    for part in [part for part in parts if part.__name__ in sys.argv] or parts:
        part()
