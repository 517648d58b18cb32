"""Train a segmenter: `python -m idpad.segmentation.training --help`."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import torch
import typer
from torch import Tensor
from torch.nn import functional

from ..detection.fitting import DEVICE, mixed_precision
from ..errors import IdpadError, InputError
from ..files import write_whole
from ..progress import console, track
from ..synthesis.paint import pick
from .annotations import Annotation, read_annotations
from .export import from_onnx, to_onnx
from .network import MobileUNet
from .samples import draw_sample
from .stock import Stock, gather_stock
from .views import CLOSE_UP, STRIDE, VIEW_SIZES


@dataclass(frozen=True)
class Recipe:
    steps: int = 18_000
    batch: int = 16
    learning_rate: float = 2e-3
    subjects: int = 200
    """Generated card holders; the other generated material grows with them."""
    faces: Path | None = None
    backgrounds: Path | None = None
    pretrained: bool = True
    seed: int = 0


def train_segmenter(label_files: Sequence[Path], recipe: Recipe, exclude: Collection[str] = ()) -> bytes:
    """An ONNX model for `Segmenter`, from generated scenes and the quads in `label_files`.

    Nothing is taken from photos of the document types in `exclude`, not even their backgrounds.
    """
    annotations = [row for label_file in label_files for row in read_annotations(label_file)]
    if unknown := set(exclude) - {row.document_type for row in annotations}:
        raise InputError(f"Cannot exclude {', '.join(sorted(unknown))}: no label file has such a type.")
    kept = [row for row in annotations if row.document_type not in exclude]
    rng = np.random.default_rng(recipe.seed)
    torch.manual_seed(recipe.seed)
    network = MobileUNet(recipe.pretrained)
    if recipe.pretrained:
        network.freeze_costly_weights()
    _fit(network, rng, gather_stock(rng, kept, recipe.subjects, recipe.faces, recipe.backgrounds), recipe)
    return to_onnx(network)


def fine_tune(model: bytes, annotations: Sequence[Annotation], recipe: Recipe) -> bytes:
    """Carry on from `model`, with generated scenes among the photos so that it forgets nothing."""
    rng, network = np.random.default_rng(recipe.seed), from_onnx(model)
    network.freeze_costly_weights()
    _fit(network, rng, gather_stock(rng, annotations, recipe.subjects, recipe.faces, recipe.backgrounds), recipe)
    return to_onnx(network)


def _fit(network: MobileUNet, rng: np.random.Generator, stock: Stock, recipe: Recipe) -> None:
    network.to(DEVICE).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), recipe.learning_rate, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(1, (step + 1) / 60) * (1 + math.cos(math.pi * step / recipe.steps)) / 2
    )
    losses = []
    for step in track(range(1, recipe.steps + 1), "Training the segmenter"):
        views, *targets = (part.to(DEVICE) for part in _draw_batch(rng, stock, recipe.batch))
        with mixed_precision():
            maps = network(views)
        card_loss, up_loss = _losses(maps.float(), *targets)
        optimiser.zero_grad()
        (card_loss + 0.3 * up_loss).backward()
        optimiser.step()
        schedule.step()
        losses.append((card_loss.item(), up_loss.item()))
        if step % 250 == 0:
            card, up = np.mean(losses[-250:], axis=0)
            console.print(f"step {step}: card loss {card:.4f}, up loss {up:.3f}")


def _draw_batch(rng: np.random.Generator, stock: Stock, count: int) -> list[Tensor]:
    # Close-ups share a batch with whole views, so that batch normalisation sees both.
    size = pick(rng, (CLOSE_UP, CLOSE_UP, CLOSE_UP, *VIEW_SIZES))
    samples = [draw_sample(rng, stock, size, size == CLOSE_UP and rng.random() < 0.75) for _ in range(count)]
    return [torch.from_numpy(np.stack(part)) for part in zip(*samples, strict=True)]


def _losses(maps: Tensor, card: Tensor, in_frame: Tensor, up: Tensor) -> tuple[Tensor, Tensor]:
    # Enlarged logits place a straight edge between the network's outputs, so the loss looks there too.
    logits = functional.interpolate(maps[:, :1], scale_factor=STRIDE / 2, mode="bilinear")
    card, in_frame = (functional.avg_pool2d(mask[:, None] / 255, 2) for mask in (card, in_frame))
    nearby = functional.avg_pool2d(card, 5, stride=1, padding=2, count_include_pad=False)
    weight = in_frame * (1 + 16 * nearby * (1 - nearby))
    card_loss = functional.binary_cross_entropy_with_logits(logits, card, weight)

    on_card = functional.avg_pool2d(card, STRIDE // 2)[:, 0]
    error = (maps[:, 1:] - up[:, :, None, None]).square().sum(dim=1)
    return card_loss, ((error * on_card).sum((1, 2)) / (on_card.sum((1, 2)) + 1)).mean()


def main(
    output: Annotated[Path, typer.Argument(help="The ONNX file to write.")],
    labels: Annotated[list[Path] | None, typer.Option(help="A label file with quads; repeat for more.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="A document type to hold out; repeat.")] = None,
    faces: Annotated[Path | None, typer.Option(help="Portraits for the generated cards.")] = None,
    backgrounds: Annotated[Path | None, typer.Option(help="Photos with no card in them.")] = None,
    steps: Annotated[int, typer.Option(min=1)] = Recipe.steps,
    threads: Annotated[int, typer.Option(min=1)] = 1,
    seed: Annotated[int, typer.Option(min=0)] = Recipe.seed,
) -> None:
    """Train a card segmenter on generated scenes and on annotated photos."""
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
    recipe = Recipe(steps=steps, faces=faces, backgrounds=backgrounds, seed=seed)
    try:
        write_whole(output, train_segmenter(labels or (), recipe, exclude or ()))
    except IdpadError as error:
        console.print(str(error))
        raise typer.Exit(error.exit_status) from error


if __name__ == "__main__":
    typer.run(main)
