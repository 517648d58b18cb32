"""The three training stages."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.torch
import torch

from ..dataset.catalog import TRAIN, VALIDATION
from ..dataset.packs import Packs
from ..detection.cards import Cards
from ..detection.distributed import process_group, share
from ..detection.episodes import episodic_course
from ..detection.export import export_onnx
from ..detection.fitting import Course, fit
from ..detection.networks import EmbeddingNetwork, RegionNetwork
from ..detection.stage_training import stage_course
from ..files import short_digest, write_whole
from ..metrics.wording import counted
from ..progress import console
from ..serving.design import NetworkDesign
from ..settings import PrototypeRecipe, StageRecipe
from ..vocabulary import BONA_FIDE
from ..workspace import Workspace
from .manifests import recipe_digest
from .plans import NETWORK, OUTCOME, PARENT_NETWORK, PARENT_WEIGHTS, PLAN, WEIGHTS, TrainingOutcome, TrainingPlan

PROBE_IMAGES = 4


def train(workspace: Workspace, stage: str) -> None:
    with process_group():
        _train(workspace, stage)


def _train(workspace: Workspace, stage: str) -> None:
    settings, folder = workspace.settings, workspace.candidate / stage
    recipe: StageRecipe | PrototypeRecipe = getattr(settings, stage)
    plan = TrainingPlan.read(workspace.manifests / stage / PLAN)
    table = pd.read_parquet(workspace.candidate / "cards" / f"{stage}.parquet")
    labels = set(table.loc[table["split"] == TRAIN, "label"])
    species = [name for name in plan.species if name in labels]
    if BONA_FIDE not in labels or not (species or stage == "prototypes"):
        TrainingOutcome(design=None).write(folder / OUTCOME)
        console.print(f"  {stage}: left out, for lack of training images")
        return

    # A plain `dvc repro` after an edit of params.yaml finds a parent that was pinned for other settings.
    parent = workspace.manifests / stage / PARENT_WEIGHTS
    warm = parent.exists() and plan.recipe == recipe_digest(settings, stage)
    table["new"] |= not warm
    design = NetworkDesign(card=recipe.card, margin=recipe.margin, framing=recipe.framing)
    read = Packs(workspace.packs).read
    cards = tuple(Cards(table[table["split"] == split], read, design.frame) for split in (TRAIN, VALIDATION))
    weights = workspace.folder_of(settings.training.weights) if settings.training.weights else None

    torch.manual_seed(settings.training.seed)
    network: torch.nn.Module
    course: Course[Any] | None
    if isinstance(recipe, StageRecipe):
        network = RegionNetwork(recipe, species, recipe.pretrained and not warm, weights)
        course = stage_course(stage, network, species, (cards[0], cards[1]), recipe, settings.training)
        design.species = species
    else:
        network = EmbeddingNetwork(recipe, recipe.pretrained and not warm, weights)
        course = episodic_course(network, (cards[0], cards[1]), recipe, settings.training)
    if warm:
        _inherit(network, parent, plan.parent_species, design.species)

    checkpoint = workspace.cache / f"checkpoint-{short_digest([plan.model_dump(), recipe_digest(settings, stage)])}.pt"
    kept = parent.with_name(PARENT_NETWORK).read_bytes() if warm and plan.keep_parent else None
    losses = fit(network, course, checkpoint) if course and not kept else []
    if share()[0]:
        return
    _save(network, design, cards[0], losses, folder, kept)
    checkpoint.unlink(missing_ok=True)
    start = f"model {plan.lineage.parent}" if warm else "pretrained weights" if recipe.pretrained else "scratch"
    done = (
        f"{counted(len(losses), 'epoch')} on {len(cards[0])} images, from {start}"
        if losses
        else "weights kept as they are"
    )
    console.print(f"  {stage}: {done}")


def _inherit(network: torch.nn.Module, parent: Path, parent_species: list[str], species: list[str]) -> None:
    state = safetensors.torch.load_file(parent)
    for name, fresh in network.state_dict().items():
        if name.endswith(("head.weight", "head.bias", "usual")) and "conv_head" not in name:
            rows = [
                state[name][parent_species.index(each)] if each in parent_species else fresh[row]
                for row, each in enumerate(species)
            ]
            state[name] = torch.stack(rows)
    network.load_state_dict(state)


def _save(
    network: torch.nn.Module,
    design: NetworkDesign,
    cards: Cards,
    losses: list[float | None],
    folder: Path,
    exported: bytes | None,
) -> None:
    network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    write_whole(folder / WEIGHTS, safetensors.torch.save(network.state_dict()))
    positions = range(min(PROBE_IMAGES, len(cards)))
    pixels = torch.from_numpy(np.stack([cards.card(position) for position in positions]))
    with torch.no_grad():
        outputs = network(pixels)
    names = ["evidence", "regions"] if design.species else ["embedding"]
    probe = dict(zip(cards.table.index[positions], (outputs[0] if design.species else outputs).tolist(), strict=True))
    write_whole(folder / NETWORK, exported or export_onnx(network, pixels[:1], ["pixels"], names).SerializeToString())
    TrainingOutcome(design=design, validation_losses=losses, probe=probe).write(folder / OUTCOME)
