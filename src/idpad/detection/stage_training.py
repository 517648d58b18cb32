"""Training the border stage or the source stage."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..settings import StageRecipe, Training
from ..vocabulary import BONA_FIDE
from .cards import Cards
from .crops import CROPS_PER_CARD, CropBatch, CropBatches
from .fitting import DEVICE, Course, predict
from .networks import RegionNetwork
from .sampling import steps_for

CARDS_AT_ONCE = 4
SUSPECT_SIDE = 48


def stage_course(
    name: str,
    network: RegionNetwork,
    species: list[str],
    cards: tuple[Cards, Cards],
    recipe: StageRecipe,
    training: Training,
) -> Course[CropBatch]:
    """`cards` are those of the training split and of the validation split."""
    train, validation = cards
    batches = CropBatches(train, species, recipe, training.seed, training.recovered_weight)
    weights = torch.tensor(batches.class_weights.to_numpy(), dtype=torch.float32, device=DEVICE)

    def loss(batch: CropBatch) -> Tensor:
        return region_loss(network.regions(batch.pixels), batch, weights, each_region=recipe.top_share < 1)

    def validation_loss() -> float | None:
        evidence = [pooled for pooled, _ in _judge(network, validation, range(len(validation)))]
        scores = -torch.stack(evidence).logsumexp(1) if evidence else torch.empty(0)
        return ranking_loss(scores, validation.table["label"].tolist())

    def locate_edits(steps: range) -> None:
        """An edit without a box is looked for where the network, as trained so far, most suspects it."""
        positions = batches.unlocated(steps)
        for position, (_, regions) in zip(positions, _judge(network, train, positions), strict=True):
            suspicion = regions[species.index(train.table["label"].iloc[position])]
            row, column = np.unravel_index(int(suspicion.argmax()), suspicion.shape)
            centre = (np.array([column, row]) + 0.5) / suspicion.shape[::-1] * train.size
            batches.located[position] = np.array(
                [centre - SUSPECT_SIDE / 2, centre + SUSPECT_SIDE / 2], np.float32
            ).ravel()

    epochs, steps = steps_for(recipe, train.table, recipe.batch // (CROPS_PER_CARD if recipe.crop else 1))
    return Course(name, recipe, epochs, steps, batches, loss, validation_loss, locate_edits)


def region_loss(regions: Tensor, batch: CropBatch, class_weights: Tensor, each_region: bool) -> Tensor:
    """Weighted cross-entropy of the regions, pooled over where each crop's class holds.

    With `each_region`, every region that is known to be untouched must also look bona fide by itself,
    because a score that pools the most suspect regions is only as good as the worst of them.
    """
    logits = functional.pad(regions, (0, 0, 0, 0, 1, 0))
    cover = _cover(batch.boxes, regions.shape[2:])
    pooled = (logits * cover[:, None]).sum((2, 3)) / cover.sum((1, 2)).clamp(min=1e-6)[:, None]
    loss = (functional.cross_entropy(pooled, batch.classes, reduction="none") * class_weights[batch.classes]).mean()
    if each_region:
        near_edit = functional.max_pool2d(cover, 3, 1, 1) > 0
        untouched = (batch.classes == 0)[:, None, None] | ~near_edit
        loss = loss + (logits.logsumexp(1) * untouched).mean()
    return loss


def ranking_loss(scores: Tensor, labels: Sequence[str]) -> float | None:
    """A smooth share of the (bona fide, attack) pairs in the wrong order, averaged over species.

    It ignores where the scores lie, which calibration settles later.
    """
    of = {label: scores[torch.tensor([each == label for each in labels])] for label in sorted(set(labels))}
    bona_fide = of.pop(BONA_FIDE, None)
    if bona_fide is None or not of:
        return None
    return float(np.mean([(attacks[:, None] - bona_fide).sigmoid().mean().item() for attacks in of.values()]))


def _cover(boxes: Tensor, shape: torch.Size) -> Tensor:
    """The share of each region that lies in each box, shape (batch, rows, columns)."""

    def along(low: Tensor, high: Tensor, cells: int) -> Tensor:
        edges = torch.arange(cells, device=boxes.device)
        return (torch.minimum(high[:, None] * cells, edges + 1) - torch.maximum(low[:, None] * cells, edges)).clamp(
            min=0
        )

    return along(boxes[:, 1], boxes[:, 3], shape[0])[:, :, None] * along(boxes[:, 0], boxes[:, 2], shape[1])[:, None]


def _judge(network: RegionNetwork, cards: Cards, positions: Sequence[int]) -> Iterator[tuple[Tensor, Tensor]]:
    remaining = iter(positions)
    while chunk := list(islice(remaining, CARDS_AT_ONCE)):
        pooled, regions = predict(network, torch.from_numpy(np.stack([cards.card(position) for position in chunk])))
        yield from zip(pooled.cpu(), regions.cpu(), strict=True)
