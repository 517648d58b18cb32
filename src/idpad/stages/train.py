"""The three training stages. Each hands its images to the method that params.yaml names for it."""

import pandas as pd

from ..dataset.catalog import TRAIN
from ..errors import InputError
from ..progress import console
from ..vocabulary import BONA_FIDE
from ..workspace import Workspace
from .keep_network import keep_network
from .manifests import is_registered
from .plans import OUTCOME, PLAN, TrainingInput, TrainingOutcome, TrainingPlan
from .warm_start import recipe_digest


def train(workspace: Workspace, stage: str) -> None:
    plan = TrainingPlan.read(workspace.manifests / stage / PLAN)
    table = pd.read_parquet(workspace.candidate / "cards" / f"{stage}.parquet")
    # An experiment, or a plain `dvc repro` after an edit of params.yaml, finds a plan made for other settings.
    recipe = recipe_digest(workspace.settings, stage)
    if is_registered(workspace) and plan.recipe != recipe:
        raise InputError("The manifests are those of `idpad register`. Run `idpad plan` to have them written again.")
    if plan.kept and plan.recipe == recipe and len(table):
        keep_network(workspace, stage, plan.kept, table)
        return
    labels = set(table.loc[table["split"] == TRAIN, "label"])
    species = [name for name in plan.species if name in labels]
    if BONA_FIDE not in labels or not (species or stage == "prototypes"):
        TrainingOutcome(config=None).write(workspace.candidate / stage / OUTCOME)
        console.print(f"  {stage}: left out" + ("" if is_registered(workspace) else ", for lack of training images"))
        return
    given = TrainingInput(stage, table, species, plan, parent_fits=plan.recipe == recipe, recipe=recipe)
    if getattr(workspace.settings, stage).method in ("linear_probe", "shared"):
        from .train_head import train_head  # It needs no PyTorch, whose import takes longer than it does.

        train_head(workspace, given)
    else:
        from .train_network import train_network

        train_network(workspace, given)
