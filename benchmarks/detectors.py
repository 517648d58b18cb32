"""Our recipe against the papers' and a tuned fine-tune, on the same data and for the same processor time.

    python benchmarks/detectors.py [tune] [generated] [skilled] [forgeries] [few-shot]

With no argument it runs all five, in under two hours of one core. `forgeries` needs IDPAD_TEST_DATA.
"""

import sys
from collections import defaultdict
from dataclasses import replace

import cards
import few_shot
import numpy as np
import pandas as pd
from recipes import MOBILENET_V4, SHORT, STAGES, FineTune, Stages, preset, stage_scorer, train_stage
from tables import header, show, worst_eer

from idpad.settings import Settings

SEEDS = (0, 1, 2)
FINE_TUNES = [
    FineTune((160, 104), 1e-3),
    FineTune((112, 72), 1e-3),
    FineTune((224, 144), 1e-3),
    FineTune((160, 104), 2e-3),
    FineTune((224, 144), 5e-4, MOBILENET_V4),
]
# On validation, the one had the lowest EER and the other the lowest BPCER100.
BEST_FINE_TUNE, RUNNER_UP = FINE_TUNES[0], FINE_TUNES[2]
FOLDS = 5


def paper_for(seconds: float, train: pd.DataFrame) -> Settings:
    """The paper's preset, with as many steps as fit in `seconds`, rounded up."""
    probe = preset("paper", border={"epochs": 1, "epoch_steps": 1, "batch": 8})
    per_step = train_stage(probe, "border", train)[1] * 64 / 8
    steps = {"epochs": 1, "epoch_steps": int(np.ceil(seconds / len(STAGES) / per_step))}
    return preset("paper", **dict.fromkeys(STAGES, steps))


def tune() -> None:
    """Chooses the baselines' settings, on the validation split."""
    train, validation = map(cards.generated, (cards.TRAIN, cards.VALIDATION))
    ours = Stages(preset("default", **SHORT), train, validation)
    header(f"Validation, {ours.seconds:.0f} s of training")
    show("idpad", validation, [ours.on_validation])
    for option in FINE_TUNES:
        show(str(option), validation, [option.train(train, ours.seconds, 0)(validation)])


def generated() -> None:
    train, validation, test = map(cards.generated, (cards.TRAIN, cards.VALIDATION, cards.TEST))
    runs = defaultdict(list)
    for seed in SEEDS:
        ours = Stages(preset("default", seed, **SHORT), train, validation)
        theirs = {str(option): option.train(train, ours.seconds, seed) for option in (BEST_FINE_TUNE, RUNNER_UP)}
        for name, score in ({"idpad": ours} | theirs).items():
            runs[name].append(score(test))
            print(f"seed {seed}, {ours.seconds:.0f} s: {name} {worst_eer(test, runs[name][-1]):.1%}", file=sys.stderr)
    header(f"Generated cards: {len(train):,} training images, {len(test):,} test images of unseen people and devices")
    for name, scores in runs.items():
        show(name, test, scores)
    # The baselines have no use for edit_box, and most users have none.
    unboxed = Stages(preset("default", **SHORT), train.assign(edit_box=""), validation)
    show(f"idpad without edit boxes, one seed, {unboxed.seconds:.0f} s", test, [unboxed(test)])
    # A few steps from scratch leave it at chance, so one seed says all that there is to say.
    paper = Stages(paper_for(ours.seconds, train), train, validation.head(432), "BPCER100 alone")
    show(f"paper, one seed, {paper.seconds:.0f} s", test, [paper(test)])


def skilled() -> None:
    plans = (cards.TRAIN, cards.VALIDATION, replace(cards.TEST, subjects=240))
    train, validation, test = (cards.generated(cards.skilled(plan)) for plan in plans)
    ours = Stages(preset("default", **SHORT), train, validation)
    header(f"A skilled attacker: {len(test):,} test images, one seed, {ours.seconds:.0f} s of training")
    show("idpad", test, [ours(test)])
    show(str(BEST_FINE_TUNE), test, [BEST_FINE_TUNE.train(train, ours.seconds, 0)(test)])


def forgeries() -> None:
    table = cards.public("forgeries")
    fold = pd.Series(pd.factorize(table["subject"], sort=True)[0] % FOLDS, table.index)
    fold_of = dict(zip(table["subject"], fold, strict=True))
    scores = pd.DataFrame(index=table.index, columns=["idpad", "fine-tune"], dtype=float)
    for held_out in range(FOLDS):
        # Nor may a held-out person's portrait or field reach training as a donor's part.
        train, test = table[(fold != held_out) & (table["donor"].map(fold_of) != held_out)], table[fold == held_out]
        settings = preset("default", held_out, border={"epochs": 1, "epoch_steps": 900})
        network, seconds = train_stage(settings, "border", train)
        scores.loc[test.index, "idpad"] = stage_scorer(network, settings.border)(test)
        baseline = FineTune((448, 288), 1e-3).train(train, seconds, held_out)
        # Pooling the folds needs one scale: as ours does, each takes its zero from its training bona fide.
        scores.loc[test.index, "fine-tune"] = baseline(test) - baseline(train[train["label"] == "bona_fide"]).mean()
    header(f"Real forgeries: {len(table)} images, {FOLDS} folds by subject, {seconds:.0f} s of training in each")
    for name in scores:
        show(name, table, [scores[name].to_numpy()])
    untouched = fold >= 2
    show("idpad, on the folds that played no part in its design", table[untouched], [scores["idpad"][untouched].values])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tune, generated, skilled, forgeries)} | {"few-shot": few_shot.main}
    for name in sys.argv[1:] or parts:
        parts[name]()
