"""Training's speed, in processor time on one core, so that it can be measured while other parts are prepared."""

import os
import time
from collections.abc import Iterator
from dataclasses import replace

import cards
import numpy as np
import pandas as pd
from detectors import cross_validate, screens_in_folds
from photos import as_phone_photo
from recipes import linear_probe, preset, train_stages
from rows import FOLDER, cost, sized
from tables import worst_eer

from idpad.detection.cards import Cards
from idpad.files import sha256
from idpad.imaging.framing import Framing
from idpad.stages.card_cache import card_cache
from idpad.synthesis.sets import generate_set

OWN = FOLDER / "training"
SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)


def prepare() -> None:
    (OWN / "rows").write_text("\n".join([*_batches(), _to_the_probes_error()]))


def measure() -> Iterator[str]:
    yield (OWN / "rows").read_text()


def _batches() -> Iterator[str]:
    recipe, seconds = preset("default").border, {}
    for name, convert in (("720p", bytes), ("photos", as_phone_photo)):
        generate_set(replace(cards.skilled(cards.TEST), subjects=4), OWN / name, workers=1)
        for path in (OWN / name).rglob("*.jpg"):
            path.write_bytes(convert(path.read_bytes()))
        table, framing = cards.located(OWN / name), Framing(recipe.card)
        paths = {sha256(cards.read(path)): path for path in table.index}
        sizes = {image: len(cards.read(path)) for image, path in paths.items()}
        table = table.set_axis(list(paths))
        for night in range(4):
            # Each night starts with nothing in memory.
            cache = card_cache(OWN / f"results-{name}", "border", framing, table, sizes.get)
            own = Cards(table, lambda image, paths=paths: cards.read(paths[image]), framing, cache)
            start = time.process_time()
            np.stack([own.card(position) for position in range(len(own))])
            seconds[name, night] = (time.process_time() - start) * recipe.batch / len(own)
    small, large = (1000 * np.median([seconds[name, night] for night in (1, 2, 3)]) for name in ("720p", "photos"))
    yield cost(
        "Loading a training batch of 12-megapixel photos that were seen before, against 720p", small, large, "ms", 1.2
    )
    yield cost("The same at first sight", 1000 * seconds["720p", 0], 1000 * seconds["photos", 0], "ms")


def _to_the_probes_error() -> str:
    """The default trains on a growing share of each fold's images, until its pooled EER is no more than the probe's."""
    if not os.environ.get("IDPAD_RECAPTURES"):
        return "| Training to the linear probe's error on real screens | | | not run: set IDPAD_RECAPTURES | |"
    table, fold = screens_in_folds()
    table = table.sample(sized(len(table)), random_state=0)
    fold = fold[table.index]
    scored, probe_seconds = cross_validate(linear_probe, table, fold, fold)
    goal, seconds = worst_eer(scored, scored["score"]), 0.0
    for share in SHARES:

        def default(rows: pd.DataFrame, share: float = share):
            return train_stages(preset("default"), rows.groupby("label").sample(frac=share, random_state=0))

        scored, attempt = cross_validate(default, table, fold, fold)
        seconds += attempt
        if (reached := worst_eer(scored, scored["score"])) <= goal:
            break
    work = (
        f"Training to the linear probe's EER on real screens ({goal:.1%}), against the probe's own time: "
        f"{reached:.1%} from {share:.0%} of the images"
    )
    return cost(work, probe_seconds, seconds if reached <= goal else np.inf, "s", 2)
