"""How often each training image is drawn, and what it weighs in the loss."""

import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..settings import Recipe

# A warm start shows each new image about this many times, among as many old ones.
SHOWINGS = 24
MIN_STEPS = 10
LEAST_RATE = 0.1


def balanced_class_weights(mass: pd.Series) -> pd.Series:
    """N / (classes x n), equation 1 of the two-stage paper."""
    return mass.sum() / (len(mass) * mass)


def draw_odds(table: pd.DataFrame, recovered_weight: float) -> NDArray[np.float64]:
    """Probabilities for rows with `label`, `origin` and `new`."""
    odds = pd.Series(np.where(table["origin"] == "attacker", recovered_weight, 1.0), table.index)
    labels, new = table["label"].to_numpy(), table["new"].to_numpy()
    # Within a label, the images that a warm start has not seen get at least half of the draws.
    fresh, total = (part.groupby(labels).transform("sum") for part in (odds * new, odds))
    odds = odds.where(~new, odds * np.maximum(1, (total - fresh) / fresh))
    # Rare classes are drawn more often, half way to even, so that most batches hold some. The loss's class
    # weights make up the rest.
    odds *= np.sqrt(balanced_class_weights(odds.groupby(labels).sum())[labels].to_numpy())
    return (odds / odds.sum()).to_numpy()


def sized_for(recipe: Recipe, table: pd.DataFrame, images_per_step: int) -> Recipe:
    """The recipe, cut down to what is new. From pretrained weights every image is, and the recipe holds."""
    if table["new"].all():
        return recipe
    wanted = max(MIN_STEPS, math.ceil(2 * SHOWINGS * table["new"].sum() / images_per_step))
    epochs = min(recipe.epochs, math.ceil(wanted / recipe.epoch_steps))
    # A few steps at the full rate shake loose more than they teach, unless a whole class is new.
    novelty = table.groupby("label")["new"].mean().max()
    changes = {
        "epochs": epochs,
        "epoch_steps": min(recipe.epoch_steps, math.ceil(wanted / epochs)),
        "learning_rate": recipe.learning_rate * max(LEAST_RATE, math.sqrt(novelty)),
    }
    return recipe.model_copy(update=changes)
