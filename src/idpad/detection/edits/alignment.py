"""Lucas-Kanade alignment of a card with a template, in operations that ONNX has.

A pose has shape (batch, 6, 2). It is a quadratic in x and y, which covers an imperfect quad and a slight bend.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

STEPS = (4, 4, 3, 3, 3, 2, 2, 2, 1)
"""The pyramid level of each step, from coarse to fine."""
SEARCH_LEVEL, SEARCH_SHIFT = 3, 2
"""Where `shifted_correlation` compares, and how many of that level's pixels a card may be off."""


class Artwork(NamedTuple):
    """One pyramid level of what the cards of a design share."""

    pattern: Tensor
    weight: Tensor
    """From 0, where cards differ and the pattern is erased, to 1 where they are the same."""
    solver: Tensor
    """The inverse of the normal equations, shape (batch, 12, 12)."""

    @classmethod
    def from_pattern(cls, pattern: Tensor, weight: Tensor, level: int) -> Artwork:
        height, width = pattern.shape[2:]
        jacobian = (gradients(pattern).flatten(2).permute(2, 1, 0) * quadratic_basis(pattern)[:, None]).flatten(1)
        normal = (jacobian * weight.reshape(-1, 1)).T @ jacobian
        # The coarsest levels have too few pixels to settle a bend.
        damping = torch.tensor([1e-4] * 3 + [0.1 if level > 2 else 1e-4] * 3).repeat(2) * normal.trace() / 12 + 1e-6
        pixels_per_unit = torch.tensor([width, height]).repeat_interleave(6) / 2
        return cls(pattern, weight, (torch.linalg.inv(normal + damping.diag()) / pixels_per_unit)[None])


def identity_pose(maps: Tensor) -> Tensor:
    return torch.eye(6, 2, device=maps.device).expand(maps.shape[0], 6, 2)


def align(details: Sequence[Tensor], artwork: Sequence[Artwork]) -> Tensor:
    """The pose that brings each card onto the artwork, after a fixed number of steps."""
    pose = identity_pose(details[-1])
    slopes = {level: gradients(artwork[level].pattern) * artwork[level].weight for level in sorted(set(STEPS))}
    for level in STEPS:
        error = warp(details[level], pose) - artwork[level].pattern
        pull = (error * slopes[level]).flatten(2) @ quadratic_basis(error)
        pose = pose - (pull.reshape(-1, 1, 12) @ artwork[level].solver).reshape(-1, 2, 6).transpose(1, 2)
    return pose


def warp(maps: Tensor, pose: Tensor, padding: str = "zeros") -> Tensor:
    if torch.compiler.is_exporting() and padding == "zeros":
        return warp_by_gathering(maps, pose)
    grid = (quadratic_basis(maps) @ pose).reshape(-1, *maps.shape[2:], 2)
    return functional.grid_sample(maps, grid, padding_mode=padding, align_corners=False)


def warp_by_gathering(maps: Tensor, pose: Tensor) -> Tensor:
    """The same as `warp`, in operations that ONNX Runtime runs three times as fast as its GridSample."""
    batch, channels, height, width = maps.shape
    padded, stride = functional.pad(maps, (1, 2, 1, 2)).flatten(2), width + 3
    across, down = (pose.transpose(1, 2) @ quadratic_basis(maps).T).split(1, 1)
    x, y = ((each * (side / 2) + (side + 1) / 2).clamp(0, side + 1) for each, side in ((across, width), (down, height)))
    left, top = x.floor(), y.floor()
    index = (top * stride + left).long().expand(batch, channels, -1)
    corners = [padded[..., offset:].gather(2, index) for offset in (0, 1, stride, stride + 1)]
    upper, lower = (one + (other - one) * (x - left) for one, other in (corners[:2], corners[2:]))
    return (upper + (lower - upper) * (y - top)).reshape(maps.shape)


def shifted_correlation(details: Tensor, patterns: Tensor) -> Tensor:
    """Each card's correlation with each pattern at its best shift, shape (cards, patterns)."""
    (height, width), shifts = details.shape[2:], range(2 * SEARCH_SHIFT + 1)
    padded = functional.pad(details, (SEARCH_SHIFT,) * 4)
    rows = torch.cat([padded[:, :, y : y + height] for y in shifts], 1)
    shifted = torch.cat([rows[..., x : x + width] for x in shifts], 1).flatten(2)
    return (functional.normalize(shifted, dim=2) @ functional.normalize(patterns.flatten(1)).T).amax(1)


def gradients(pattern: Tensor) -> Tensor:
    """The derivatives along x and y, as two channels."""
    padded = functional.pad(pattern, (1, 1, 1, 1), mode="replicate")
    across, down = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2], padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    return torch.cat([across, down], 1) / 2


def quadratic_basis(maps: Tensor) -> Tensor:
    """x, y, 1, xx, xy and yy at each pixel of the maps, which span -1 to 1. The shape is (pixels, 6)."""
    y, x = ((torch.arange(side, device=maps.device) + 0.5) * 2 / side - 1 for side in maps.shape[2:])
    one_x, one_y = torch.ones_like(x), torch.ones_like(y)
    along_x = torch.stack([x, one_x, one_x, x * x, x, one_x], 1)
    along_y = torch.stack([one_y, y, one_y, one_y, y, y * y], 1)
    return (along_y[:, None] * along_x).flatten(0, 1)
