"""The training loop that every network shares: mixed precision, early stopping, and resuming after a kill."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn

from ..errors import IdpadError
from ..files import replacing
from ..parallel import CORES
from ..progress import console, track
from ..settings import Recipe
from .distributed import averaged, share

Batch = TypeVar("Batch", bound=tuple[Any, ...])
"""A named tuple of tensors, or of other such tuples."""

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
WARM_UP_SHARE = 0.1
MAX_GRADIENT_NORM = 5.0


@dataclass(frozen=True)
class Course(Generic[Batch]):
    name: str
    recipe: Recipe
    batches: torch.utils.data.Dataset[Batch]
    loss: Callable[[Batch], Tensor]
    validation_loss: Callable[[], float | None]
    """None if the validation split cannot tell: then the last epoch is kept."""
    before_epoch: Callable[[range], None] = lambda steps: None


@dataclass
class _Progress:
    losses: list[float | None] = field(default_factory=list)
    best_epoch: int = 0
    best: dict[str, Tensor] = field(default_factory=dict)


def mixed_precision() -> torch.autocast:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if DEVICE.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=native)


def fit(network: nn.Module, course: Course[Any], checkpoint: Path | None = None) -> list[float | None]:
    """Leave `network` with its best weights, and return each epoch's validation loss."""
    recipe = course.recipe
    network.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=recipe.weight_decay, fused=True)
    loss_of = averaged(network, course.loss)
    progress = _Progress()
    if checkpoint and checkpoint.exists():
        saved = torch.load(checkpoint, map_location=DEVICE, weights_only=True)
        network.load_state_dict(saved["network"])
        optimiser.load_state_dict(saved["optimiser"])
        progress = _Progress(**saved["progress"])
        console.print(f"  {course.name}: carrying on after epoch {len(progress.losses)}")

    while (epoch := len(progress.losses)) < recipe.epochs and epoch - progress.best_epoch <= recipe.patience:
        steps = range(epoch * recipe.epoch_steps, (epoch + 1) * recipe.epoch_steps)
        course.before_epoch(steps)
        network.train()
        batches = zip(steps, _load(course.batches, steps), strict=True)
        for step, batch in track(batches, f"Training {course.name}, epoch {epoch + 1}", len(steps)):
            optimiser.param_groups[0]["lr"] = _learning_rate(recipe, step)
            with mixed_precision():
                loss = loss_of(_on_device(batch))
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM, foreach=True)
            optimiser.step()
        if not all(parameter.isfinite().all() for parameter in network.parameters()):
            raise IdpadError(f"Training diverged. Lower {course.name}.learning_rate in params.yaml.")
        _judge_epoch(network, course.validation_loss(), progress)
        if checkpoint and share()[0] == 0:
            state = {
                "network": network.state_dict(),
                "optimiser": optimiser.state_dict(),
                "progress": vars(progress),
            }
            with replacing(checkpoint) as scratch:
                torch.save(state, scratch)
    network.load_state_dict(progress.best)
    return progress.losses


def predict(network: nn.Module, pixels: Tensor, method: str = "forward") -> Any:
    with torch.no_grad(), mixed_precision():
        return getattr(network.eval(), method)(pixels.to(DEVICE))


def _on_device(batch: Any) -> Any:
    if isinstance(batch, Tensor):
        return batch.to(DEVICE, non_blocking=True)
    return batch and type(batch)(*map(_on_device, batch))


def _judge_epoch(network: nn.Module, loss: float | None, progress: _Progress) -> None:
    progress.losses.append(loss)
    best = progress.losses[progress.best_epoch]
    if loss is None or best is None or loss <= best:
        progress.best_epoch = len(progress.losses) - 1
        progress.best = {name: value.clone() for name, value in network.state_dict().items()}


def _learning_rate(recipe: Recipe, step: int) -> float:
    if recipe.schedule == "constant":
        return recipe.learning_rate
    steps = recipe.epochs * recipe.epoch_steps
    warm = min(1.0, (step + 1) / max(5, WARM_UP_SHARE * steps))
    return recipe.learning_rate * warm * (1 + math.cos(math.pi * step / steps)) / 2


def _load(batches: torch.utils.data.Dataset[Batch], steps: range) -> Iterable[Batch]:
    # On a processor the network wants every core. A GPU has to be fed by the others.
    workers = min(8, CORES - 1) if DEVICE.type == "cuda" else 0
    return torch.utils.data.DataLoader(
        batches,
        batch_size=None,
        sampler=steps,
        num_workers=workers,
        pin_memory=workers > 0,
        multiprocessing_context="fork" if workers else None,
    )
