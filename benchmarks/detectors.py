"""Our recipe against the paper's and a tuned fine-tune, on the same data and for the same processor time.

    python benchmarks/detectors.py [tune] [generated] [forgeries] [few-shot]

With no argument it runs all four, in about an hour of one core. `forgeries` needs IDPAD_TEST_DATA.
"""

import sys
from collections import defaultdict

import cards
import few_shot
import numpy as np
import pandas as pd
from recipes import FineTune, Scorer, preset, stage_scorer, train_stage, worst_eer

from idpad.detection.calibration import calibrate
from idpad.metrics import PadScores, bpcer_at, eer, eer_per_species, resampled_points
from idpad.settings import Settings

SEEDS = (0, 1, 2)
STAGES = ("border", "source")
SHORT = {"border": {"epochs": 1, "epoch_steps": 350}, "source": {"epochs": 1, "epoch_steps": 250}}
FINE_TUNES = [
    FineTune((160, 104), 1e-3),
    FineTune((224, 144), 1e-3),
    FineTune((336, 208), 1e-3),
    FineTune((224, 144), 3e-4),
]
BEST_FINE_TUNE = FINE_TUNES[0]
FOLDS = 5


def cascade(
    settings: Settings, train: pd.DataFrame, validation: pd.DataFrame, thresholds_of: str
) -> tuple[Scorer, float]:
    """Both stages, joined at the thresholds of one row of the calibration table."""
    trained = {
        stage: train_stage(settings, stage, train, validation if settings.border.overview else None) for stage in STAGES
    }
    scorers = {stage: stage_scorer(network, getattr(settings, stage)) for stage, (network, _) in trained.items()}
    scores = validation[["label", "subject"]].assign(**{stage: score(validation) for stage, score in scorers.items()})
    table = calibrate(scores, {}, settings.calibration.target_apcer, settings.gate).table
    thresholds = next(row.stages for row in table if row.name == thresholds_of)
    return lambda rows: np.min([score(rows) - thresholds[stage] for stage, score in scorers.items()], axis=0), sum(
        seconds for _, seconds in trained.values()
    )


def paper_for(seconds: float, seed: int, train: pd.DataFrame, stages: tuple[str, ...]) -> Settings:
    """The paper's preset, with as many steps as fit in `seconds`, rounded up."""
    probe = preset("paper", border={"epochs": 1, "epoch_steps": 1, "batch": 8})
    per_step = train_stage(probe, "border", train)[1] * 64 / 8
    steps = {"epochs": 1, "epoch_steps": int(np.ceil(seconds / len(stages) / per_step))}
    return preset("paper", seed, **dict.fromkeys(stages, steps))


def show(name: str, table: pd.DataFrame, runs: list[np.ndarray]) -> None:
    """The mean over runs, and a 95% interval from resampling the test subjects of all runs."""
    each = [PadScores.from_labels(table["label"], scores, pd.factorize(table["subject"])[0]) for scores in runs]
    resampled = [resampled_points(scores, [100]) for scores in each]
    cells = []
    for key, values in (("eer", [eer(s).value for s in each]), ("bpcer100", [bpcer_at(s, 100).value for s in each])):
        low, high = np.percentile([points[key] for points in resampled], [2.5, 97.5])
        cells.append(f"{np.mean(values):.1%} ({low:.1%} to {high:.1%})")
    species = pd.DataFrame([eer_per_species(scores) for scores in each]).mean()
    print(
        f"| {name} | {' | '.join(cells)} | {', '.join(f'{label} {value:.1%}' for label, value in species.items())} |",
        flush=True,
    )


def header(title: str) -> None:
    print(f"\n{title}\n\n| recipe | EER, worst species | BPCER100 | EER by species |\n|---|---|---|---|")


def tune() -> None:
    """Chooses BEST_FINE_TUNE, on the validation split."""
    train, validation = map(cards.generated, (cards.TRAIN, cards.VALIDATION))
    seconds = cascade(preset("default", **SHORT), train, validation, "together")[1]
    for option in FINE_TUNES:
        print(f"{option}: {worst_eer(validation, option.train(train, seconds, 0)(validation)):.1%}", flush=True)


def generated() -> None:
    train, validation, test = map(cards.generated, (cards.TRAIN, cards.VALIDATION, cards.TEST))
    runs = defaultdict(list)
    for seed in SEEDS:
        ours, seconds = cascade(preset("default", seed, **SHORT), train, validation, "together")
        for name, score in (("idpad", ours), ("fine-tune", BEST_FINE_TUNE.train(train, seconds, seed))):
            runs[name].append(score(test))
            print(f"seed {seed}, {seconds:.0f} s: {name} {worst_eer(test, runs[name][-1]):.1%}", file=sys.stderr)
    header(f"Generated cards: {len(train):,} training images, {len(test):,} test images of unseen people and devices")
    for name, scores in runs.items():
        show(name, test, scores)
    # A few steps from scratch leave it at chance, so one seed says all that there is to say.
    paper = cascade(paper_for(seconds, 0, train, STAGES), train, validation, "BPCER100 alone")[0]
    show("paper", test, [paper(test)])


def forgeries() -> None:
    table = cards.public("forgeries")
    fold = pd.Series(pd.factorize(table["subject"], sort=True)[0] % FOLDS, table.index)
    fold_of = dict(zip(table["subject"], fold, strict=True))
    scores = pd.DataFrame(index=table.index, columns=["idpad", "fine-tune"], dtype=float)
    for held_out in range(FOLDS):
        # Nor may a held-out person's portrait or field reach training as a donor's part.
        train, test = table[(fold != held_out) & (table["donor"].map(fold_of) != held_out)], table[fold == held_out]
        settings = preset("default", held_out, **SHORT)
        network, seconds = train_stage(settings, "border", train)
        scores.loc[test.index, "idpad"] = stage_scorer(network, settings.border)(test)
        baseline = FineTune((448, 288), 1e-3).train(train, seconds, held_out)
        # Pooling the folds needs one scale: as ours does, each takes its zero from its training bona fide.
        scores.loc[test.index, "fine-tune"] = baseline(test) - baseline(train[train["label"] == "bona_fide"]).mean()
    header(f"Real forgeries: {len(table)} images, {FOLDS} folds by subject, {seconds:.0f} s of training in each")
    for name in scores:
        show(name, table, [scores[name].to_numpy()])
    show(
        "idpad, on the folds that played no part in its design",
        table[fold >= 2],
        [scores.loc[fold >= 2, "idpad"].to_numpy()],
    )


if __name__ == "__main__":
    parts = {"tune": tune, "generated": generated, "forgeries": forgeries, "few-shot": few_shot.main}
    for part in sys.argv[1:] or parts:
        parts[part]()
