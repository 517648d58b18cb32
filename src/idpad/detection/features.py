"""Frozen features of a card, which the source stage's linear probe and the prototypes share."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..serving.cascade import Runner
from ..settings import Settings, StageRecipe
from ..training.devices import DEVICE
from ..training.models import FeatureLevels, Level, patch_size


class FrozenFeatures(nn.Module):
    """From uint8 cards, shape (batch, height, width, 3), to a vector for each: statistics of every level of two views.

    The close view is a mosaic of small tiles at full resolution. It shows the texture of a screen or of print from all
    over the card, and little of the card's content. The overview is the whole card, reduced.
    """

    rows: Tensor
    columns: Tensor

    def __init__(self, recipe: StageRecipe, weights: Path | None = None) -> None:
        super().__init__()
        for name, axis in (("columns", 0), ("rows", 1)):
            self.register_buffer(name, _mosaic_pixels(recipe, axis))
        mosaic = (len(self.columns), len(self.rows))
        self.close = FeatureLevels(recipe.network, recipe.blocks, recipe.pretrained, weights, mosaic)
        self.overview = None
        if recipe.overview:
            patch = patch_size(recipe.overview_network)
            width, height = (max(1, round(side / recipe.overview / patch)) * patch for side in recipe.card)
            self._size, self._pooling = (height, width), max(1, round(recipe.overview / 2))
            self.overview = FeatureLevels(
                recipe.overview_network, recipe.overview_blocks, recipe.pretrained, weights, (width, height)
            )
        self.eval().requires_grad_(False)

    def forward(self, pixels: Tensor) -> Tensor:
        levels = self.close(pixels.index_select(1, self.rows).index_select(2, self.columns).permute(0, 3, 1, 2).float())
        if self.overview:
            # Bilinear resizing skips pixels when it reduces by more than two, so the card is averaged first.
            pooled = functional.avg_pool2d(pixels.permute(0, 3, 1, 2).float(), self._pooling)
            levels += self.overview(functional.interpolate(pooled, self._size, mode="bilinear"))
        return torch.cat([part for level in levels for part in _statistics(level)], 1)


def create_features(settings: Settings, weights: Path | None) -> FrozenFeatures:
    """Seeded, so that a network that is not pretrained is the same each time."""
    torch.manual_seed(settings.training.seed)
    return FrozenFeatures(settings.source, weights)


def torch_runner(module: FrozenFeatures) -> Runner:
    """Computes the features of an exported file with the module that it was exported from, on the best device."""
    module = module.to(DEVICE)
    return lambda cards: [module(torch.tensor(cards, device=DEVICE)).cpu().numpy()]


def _mosaic_pixels(recipe: StageRecipe, axis: int) -> Tensor:
    """Along one axis, the positions of the evenly spaced tiles' pixels. Without tiles, all of the card's."""
    if not (recipe.tiles and recipe.crop):
        return torch.arange(recipe.card[axis])
    side, count = recipe.card[axis], recipe.tiles[axis]
    starts = ((torch.arange(count) + 0.5) * side / count - recipe.crop / 2).long().clamp(0, side - recipe.crop)
    return (starts[:, None] + torch.arange(recipe.crop)).flatten()


def _statistics(level: Level) -> list[Tensor]:
    cells = level.maps.flatten(2).transpose(1, 2)
    if level.class_token is None:
        return [cells.mean(1), cells.std(1, correction=0)]
    channels = cells.shape[2:]
    return [functional.layer_norm(level.class_token, channels), functional.layer_norm(cells, channels).mean(1)]
