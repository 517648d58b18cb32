"""The networks. Each takes uint8 pixels, shape (batch, height, width, 3), so preprocessing travels with it."""

from collections import OrderedDict
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn

from ..errors import IdpadError, InputError
from ..settings import PrototypeRecipe, Recipe, StageRecipe
from ..vocabulary import BONA_FIDE
from .folding import fold_norms

OVERVIEW_BLOCKS = 5


class Trunk(nn.Module):
    """The first block groups of a timm MobileNet or EfficientNet."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, recipe: Recipe, pretrained: bool, weights: Path | None) -> None:
        super().__init__()
        model = _create(recipe, pretrained, weights)
        layers = OrderedDict(conv_stem=model.conv_stem, bn1=model.bn1, blocks=model.blocks[: recipe.blocks])
        if recipe.blocks >= len(model.blocks) and hasattr(model, "bn2"):
            layers.update(conv_head=model.conv_head, bn2=model.bn2)
        self.layers = nn.Sequential(layers)
        self.channels = [layer for layer in self.layers.modules() if isinstance(layer, nn.BatchNorm2d)][-1].num_features
        if recipe.pretrained:
            fold_norms(self.layers)
        for name, key in (("mean", "mean"), ("deviation", "std")):
            self.register_buffer(name, 255 * torch.tensor(model.pretrained_cfg[key]).view(1, 3, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        return self.layers((pixels.permute(0, 3, 1, 2).float() - self.mean) / self.deviation)


class RegionNetwork(nn.Module):
    """A stage, with two views of the card.

    The close view judges each region at full resolution, so it can learn on crops and score whole cards. The
    overview sees the card reduced, where colour and layout can be compared from one end to the other.
    """

    local: Tensor
    usual: Tensor
    """For each species and view, the evidence that bona fide cards seldom pass. It is the zero of the output."""
    trust: Tensor
    """Each view's share in each species' evidence."""

    def __init__(self, recipe: StageRecipe, species: list[str], pretrained: bool, weights: Path | None = None) -> None:
        super().__init__()
        self.top_share, self.reduction = recipe.top_share, recipe.overview
        self.close = _View(recipe, len(species), pretrained, weights)
        if recipe.overview:
            self.overview = _View(
                recipe.model_copy(update={"blocks": OVERVIEW_BLOCKS}), len(species), pretrained, weights
            )
        self.register_buffer("local", torch.tensor([is_local(name, recipe) for name in species]), persistent=False)
        self.register_buffer("usual", torch.zeros(len(species), 2))
        # Until validation shows otherwise, an edit is taken to be too small for the overview.
        overview = ~self.local * (0.5 if recipe.overview else 0.0)
        self.register_buffer("trust", torch.stack([1 - overview, overview], 1))

    def examine(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Each view's evidence, shape (batch, species, 2), and the close view's regions."""
        regions = self.close(pixels)
        flat = regions.flatten(2)
        close = flat.mean(2)
        if self.top_share < 1:
            worst = flat.topk(max(1, round(self.top_share * flat.shape[2]))).values
            close = torch.where(self.local, worst.mean(2), close)
        overview = close
        if self.reduction:
            reduced = nn.functional.avg_pool2d(pixels.permute(0, 3, 1, 2).float(), self.reduction)
            overview = self.overview(reduced.permute(0, 2, 3, 1)).mean((2, 3))
        return torch.stack([close, overview], 2) - self.usual, regions - self.usual[:, 0, None, None]

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The evidence for each species, shape (batch, species), and the regions."""
        views, regions = self.examine(pixels)
        return (views * self.trust).sum(2), regions


class _View(nn.Module):
    def __init__(self, recipe: StageRecipe, species: int, pretrained: bool, weights: Path | None) -> None:
        super().__init__()
        self.trunk = Trunk(recipe, pretrained, weights)
        self.head = nn.Conv2d(self.trunk.channels, species, 1)
        nn.init.normal_(self.head.weight, std=0.01)

    def forward(self, pixels: Tensor) -> Tensor:
        """Each species' log-odds against bona fide, shape (batch, species, rows, columns)."""
        return self.head(self.trunk(pixels)).float()


def is_local(label: str, recipe: StageRecipe) -> bool:
    """Whether the class shows in one place on the card. A synthetic card, like a copy, is false all over."""
    return recipe.top_share < 1 and label not in (BONA_FIDE, "synthetic")


class EmbeddingNetwork(nn.Module):
    """The prototypical network. It has no head, so that pretrained features serve before any episode."""

    def __init__(self, recipe: PrototypeRecipe, pretrained: bool, weights: Path | None = None) -> None:
        super().__init__()
        self.trunk = Trunk(recipe, pretrained, weights)

    def forward(self, pixels: Tensor) -> Tensor:
        features = self.trunk(pixels).float().flatten(2)
        # Texture shows in how much a feature varies over the card, as well as in its mean.
        mean = features.mean(2)
        spread = ((features - mean[..., None]).square().mean(2) + 1e-6).sqrt()
        return nn.functional.normalize(torch.cat([mean, spread], 1))


def _create(recipe: Recipe, pretrained: bool, weights: Path | None) -> Any:
    name = recipe.network
    if not timm.is_model(name) or not any(family in name for family in ("mobilenet", "efficientnet")):
        raise InputError(f"params.yaml: the network {name!r} is not one of timm's MobileNets or EfficientNets.")
    if recipe.width != 1:
        return _mobilenet_v2_of_width(name, recipe.width)
    if pretrained and weights:
        file = weights / f"{name}.safetensors"
        if not file.is_file():
            raise InputError(f"training.weights: {file} is missing. Save timm/{name}'s model.safetensors there.")
        return timm.create_model(name, pretrained=True, pretrained_cfg_overlay={"file": str(file)})
    try:
        return timm.create_model(name, pretrained=pretrained)
    except Exception as error:  # The hub's client raises many kinds.
        raise IdpadError(
            f"The weights of {name} could not be loaded ({type(error).__name__}). Check the name and the "
            "network, or set training.weights to a folder that holds them."
        ) from error


def _mobilenet_v2_of_width(name: str, width: float) -> nn.Module:
    from timm.models.efficientnet import _gen_mobilenet_v2  # timm registers only a few widths by name.

    if not name.startswith("mobilenetv2"):
        raise InputError("params.yaml: a width other than 1.0 needs a mobilenetv2 network.")
    return _gen_mobilenet_v2("mobilenetv2_100", width)
