"""Trains a stage's network in PyTorch: a fine-tuned backbone, or the border stage's comparison with templates."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from ..dataset.catalog import TRAIN
from ..dataset.packs import open_packs
from ..detection.cards import Cards
from ..detection.edits.training import train_edit_network
from ..detection.episodes import episodic_task
from ..detection.networks import EmbeddingNetwork, RegionNetwork
from ..detection.stage_training import stage_task
from ..files import short_digest, write_atomically
from ..metrics.wording import counted
from ..progress import console
from ..serving.config import NetworkConfig
from ..settings import PrototypeRecipe, StageRecipe
from ..training.distributed import process_group, rank_and_size
from ..training.export import export_onnx
from ..training.fit import TrainingTask, fit
from ..workspace import Workspace
from .card_cache import card_cache
from .plans import (
    NETWORK,
    OUTCOME,
    PARENT_WEIGHTS,
    PROBE_IMAGES,
    PROBE_VALUES,
    STOPPING,
    WEIGHTS,
    TrainingInput,
    TrainingOutcome,
)


def train_network(workspace: Workspace, given: TrainingInput) -> None:
    with process_group():
        _train(workspace, given)


def _train(workspace: Workspace, given: TrainingInput) -> None:
    settings, stage, plan = workspace.settings, given.stage, given.plan
    recipe: StageRecipe | PrototypeRecipe = getattr(settings, stage)
    parent = workspace.manifests / stage / PARENT_WEIGHTS
    warm = parent.exists() and given.parent_fits
    table = given.table.assign(new=given.table["new"] | (not warm))
    config = NetworkConfig(card=recipe.card, margin=recipe.margin, framing=recipe.framing)
    packs = open_packs(workspace)
    cache = card_cache(workspace.results, stage, config.frame, table, lambda image: packs.place(image)[2])
    cards_of = partial(Cards, read=packs.read, framing=config.frame, cache=cache)
    train, stopping = (cards_of(table[table["split"] == split]) for split in (TRAIN, STOPPING))
    checkpoint = workspace.cache / f"checkpoint-{short_digest([plan.model_dump(), given.recipe])}.pt"

    torch.manual_seed(settings.training.seed)
    network: torch.nn.Module
    task: TrainingTask[Any] | None = None
    if not isinstance(recipe, StageRecipe):
        network = EmbeddingNetwork(recipe, recipe.pretrained and not warm, workspace.weights)
        task = episodic_task(network, (train, stopping), recipe, settings.training)
    elif recipe.method == "template":
        config.species = plan.parent_species if warm else given.species
        heads = safetensors.torch.load_file(parent) if warm else None
        # The stopping subjects do not train the head, but a design may have too few holders to do without them.
        train = cards_of(table.assign(support=table["support"] | (table["split"] == STOPPING)))
        network = train_edit_network(train, config.species, recipe, settings.training, heads, checkpoint)
    else:
        config.species = given.species
        network = RegionNetwork(recipe, config.species, recipe.pretrained and not warm, workspace.weights)
        task = stage_task(stage, network, config.species, (train, stopping), recipe, settings.training)
    if warm and recipe.method == "fine_tune":
        _inherit(network, parent, plan.parent_species, config.species)
    losses = fit(network, task, checkpoint) if task else []
    if rank_and_size()[0]:
        return
    _save(network, config, train, losses, workspace.candidate / stage)
    checkpoint.unlink(missing_ok=True)
    start = f"model {plan.lineage.parent}" if warm else "pretrained weights" if recipe.pretrained else "scratch"
    done = (
        f"{counted(len(losses), 'epoch')} on {len(train):,} images, from {start}"
        if losses
        else "weights kept as they are"
    )
    if recipe.method == "template":
        done = f"templates made from {len(train):,} images, and {done if warm else 'the head trained'}"
    console.print(f"  {stage}: {done}")


def _inherit(network: torch.nn.Module, parent: Path, parent_species: list[str], species: list[str]) -> None:
    # Bundles of 0.1.0 have the earlier names.
    stored = safetensors.torch.load_file(parent).items()
    state = {name.replace("trunk", "backbone").replace("usual", "bona_fide_offset"): value for name, value in stored}
    for name, fresh in network.state_dict().items():
        if name.endswith(("head.weight", "head.bias", "bona_fide_offset")) and "conv_head" not in name:
            rows = [
                state[name][parent_species.index(each)] if each in parent_species else fresh[row]
                for row, each in enumerate(species)
            ]
            state[name] = torch.stack(rows)
    network.load_state_dict(state)


def _save(
    network: torch.nn.Module,
    config: NetworkConfig,
    cards: Cards,
    losses: list[float | None],
    folder: Path,
) -> None:
    network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    write_atomically(folder / WEIGHTS, safetensors.torch.save(network.state_dict()))
    positions = range(min(PROBE_IMAGES, len(cards)))
    pixels = torch.from_numpy(np.stack([cards.card(position) for position in positions]))
    with torch.no_grad():
        outputs = network(pixels)
    names = ["evidence", "regions"] if config.species else ["embedding"]
    probe = dict(
        zip(
            cards.table.index[positions],
            (outputs[0] if config.species else outputs)[:, :PROBE_VALUES].tolist(),
            strict=True,
        )
    )
    write_atomically(folder / NETWORK, export_onnx(network, pixels[:1], ["pixels"], names).SerializeToString())
    TrainingOutcome(config=config, validation_losses=losses, probe=probe).write(folder / OUTCOME)
