"""Training views, each made afresh from the stock."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from idpad.segmentation.geometry import rectangle, side_lengths, warp
from idpad.segmentation.stock import Photo, Stock
from idpad.segmentation.views import CLOSE_UP_MARGIN
from idpad.synthesis.backgrounds import add_clutter
from idpad.synthesis.paint import (
    Mask,
    Size,
    blend,
    blur,
    flat,
    grade,
    grain,
    hsv,
    pick,
    rounded_outline,
    silhouette,
    size_of,
)
from idpad.synthesis.scenes import add_finger, add_glare, add_light, add_shadow
from idpad.vocabulary import Image, Quad


class Sample(NamedTuple):
    view: Image
    card: Mask
    """The whole quad, whatever covers it."""
    in_frame: Mask
    up: np.ndarray
    """A unit vector towards the card's top."""


def draw_sample(rng: Generator, stock: Stock, size: Size, close_up: bool) -> Sample:
    quad = _close_up_pose(rng, size) if close_up else _whole_pose(rng, size)
    kind = rng.random()
    if kind < 0.07:
        view, card = _without_card(rng, stock, quad, size), np.zeros(size[::-1], np.uint8)
    else:
        view = (_rephotograph if kind < 0.55 else _lay_card)(rng, stock, quad, size)
        card = _coverage(quad, size)
    for _ in range(pick(rng, (0, 0, 0, 0, 1, 2))):
        add_finger(view, rng, quad, reach=0.3)
    view, in_frame = _degrade(rng, view), np.full(size[::-1], 255, np.uint8)
    if close_up and rng.random() < 0.25:
        view, in_frame = _cut_by_frame(rng, view)
    up = quad[:2].sum(axis=0) - quad[2:].sum(axis=0)
    return Sample(view, card, in_frame, up / np.linalg.norm(up))


def _whole_pose(rng: Generator, size: Size) -> Quad:
    if rng.random() < 0.1:  # The card alone, or nearly.
        quad = rectangle(size, pick(rng, (0, 0, rng.uniform(-0.02, 0.05))))
        sideways = size[1] > size[0]
        return np.roll(quad, sideways + 2 * (rng.random() < 0.3), axis=0)
    angle = rng.normal(0, 0.15) if rng.random() < 0.55 else rng.uniform(0, 2 * np.pi)
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    shape = np.array([1, 1 / rng.uniform(1.25, 1.8)])
    quad = (rectangle((1, 1)) - 0.5 + rng.normal(0, 0.035, (4, 2))) * shape @ axes
    quad *= (size / np.ptp(quad, axis=0)).min() * rng.triangular(0.25, 0.85, 1.15)
    slack = np.abs(size - np.ptp(quad, axis=0)) / 2 + 0.04 * np.array(size)
    return (quad + np.divide(size, 2) + slack * rng.uniform(-1, 1, 2)).astype(np.float32)


def _close_up_pose(rng: Generator, size: Size) -> Quad:
    """The card as it appears when rectified by an estimate that is a little wrong, or now and then very."""
    error = pick(rng, (0.008, 0.015, 0.03, 0.05))
    sides = rng.normal(0, error, 4)[[0, 1, 2, 1, 2, 3, 0, 3]].reshape(4, 2)
    quad = rectangle(size, CLOSE_UP_MARGIN) + (sides + rng.normal(0, 0.6 * error, (4, 2))) * size
    turns = 2 * rng.integers(2) + (rng.random() < 0.06)
    return np.roll(quad, turns, axis=0).astype(np.float32)


def _rephotograph(rng: Generator, stock: Stock, quad: Quad, size: Size) -> Image:
    """An annotated photo from another angle, at times with another card or another background."""
    photo = _perhaps_mirrored(rng, pick(rng, pick(rng, stock.photos)))
    view, change = photo.place(quad, size), rng.random()
    if change < 0.2:
        return blend(_background(rng, stock, size), view, _card_shape(rng, quad, size))
    if change < 0.4:
        face = _face(rng, stock, quad, size)
        # Take the photo's own light, or the swap would show at the edge.
        inside = _coverage(quad, size)
        gain = (np.add(cv2.mean(view, inside), 1) / np.add(cv2.mean(face, inside), 1))[:3]
        return blend(view, grade(face, gain ** rng.uniform(0.6, 1)), inside)
    return view


def _lay_card(rng: Generator, stock: Stock, quad: Quad, size: Size) -> Image:
    background, face = _background(rng, stock, size), _face(rng, stock, quad, size)
    shape = _card_shape(rng, quad, size)
    if rng.random() < 0.3:  # A copy on its sheet: the paper is a little lighter than the card's ground.
        paper = hsv(rng.random(), rng.uniform(0, 0.06), rng.uniform(0.8, 1))
        reach = rng.uniform(0.02, 1, 4) ** 2 * (0.6, 0.6, 0.6, 1.5) + 0.02
        sheet = rectangle((1 + reach[0] + reach[2], 1 + reach[1] + reach[3])) - reach[:2]
        background = blend(background, paper, silhouette(size, _on_card(sheet, quad)))
        face = grade(face, np.divide(paper, 255), saturation=pick(rng, (0, 1)))
    elif rng.random() < 0.6:
        background = add_shadow(background, rng, shape, rng.uniform(0.5, 4))
    return blend(background, add_glare(face, rng, gloss=0.9), shape)


def _without_card(rng: Generator, stock: Stock, quad: Quad, size: Size) -> Image:
    """A background, or something of a card's shape that is no card."""
    view, other = (
        _background(rng, stock, size),
        flat(size, hsv(rng.random(), 0.3 * rng.random(), rng.random())),
    )
    return pick(rng, (view, view, other, blend(view, other, _card_shape(rng, quad, size))))


def _face(rng: Generator, stock: Stock, quad: Quad, size: Size) -> Image:
    face = _perhaps_mirrored(rng, pick(rng, pick(rng, stock.faces))).place(quad, size)
    if rng.random() < 0.5:
        face = face[..., rng.permutation(3)].copy()
    return grade(face, rng.uniform(0.75, 1.15), saturation=rng.uniform(0.3, 1.5))


def _background(rng: Generator, stock: Stock, size: Size) -> Image:
    picture = pick(rng, pick(rng, stock.backgrounds))
    centre = rng.uniform(0.3, 0.7, 2) * size_of(picture)
    angle = 90 * rng.integers(4) + rng.normal(0, 15)
    turn = cv2.getRotationMatrix2D(tuple(centre), angle, rng.uniform(0.55, 1.4))
    turn[:, 2] += np.divide(size, 2) - centre
    background = cv2.warpAffine(picture, turn, size, borderMode=cv2.BORDER_REFLECT)
    add_clutter(background, rng, pick(rng, (0, 0, 1, 2)))
    return grade(background, rng.uniform(0.7, 1.3) * rng.normal(1, 0.08, 3), saturation=rng.uniform(0.2, 1.2))


def _perhaps_mirrored(rng: Generator, photo: Photo) -> Photo:
    """Mirrored text is wrong, but it doubles the layouts, and up stays up."""
    if rng.random() < 0.7:
        return photo
    quad = photo.quad[[1, 0, 3, 2]] * np.float32([-1, 1]) + np.float32([photo.pixels.shape[1], 0])
    return Photo(cv2.flip(photo.pixels, 1), quad)


def _on_card(points: np.ndarray, quad: Quad) -> np.ndarray:
    """From the card as a unit square to the view. Affine, so that far points never cross the horizon."""
    return quad.mean(axis=0) + (points - 0.5) @ [quad[1] - quad[0], quad[3] - quad[0]]


def _coverage(quad: Quad, size: Size, stencil: Mask | None = None) -> Mask:
    """The share of each pixel that the card covers; `cv2.fillPoly` would add half a pixel all round."""
    width, height = np.maximum(side_lengths(quad)[:2], 2).astype(int).tolist()
    solid = (
        np.full((height, width), 255, np.uint8) if stencil is None else cv2.resize(stencil, (width, height))
    )
    return warp(
        solid, cv2.getPerspectiveTransform(rectangle((width, height)), quad), size, cv2.BORDER_CONSTANT
    )


def _card_shape(rng: Generator, quad: Quad, size: Size) -> Mask:
    stencil = (172, 108)
    return _coverage(quad, size, silhouette(stencil, rounded_outline(stencil, pick(rng, (0, 6, 6, 9)))))


def _degrade(rng: Generator, view: Image) -> Image:
    # Gonzalez and Tapia's jitter: hue by -10 to 18 degrees, saturation by 0.9 to 1.18.
    levels = np.arange(256)
    hue, saturation = (
        (levels + rng.uniform(-10, 18) / 2) % 180,
        np.minimum(levels * rng.uniform(0.9, 1.18), 255),
    )
    value = 255 * (levels / 255) ** np.exp(rng.normal(0, 0.25))
    table = np.dstack([hue, saturation, value]).astype(np.uint8)
    view = cv2.cvtColor(cv2.LUT(cv2.cvtColor(view, cv2.COLOR_RGB2HSV), table), cv2.COLOR_HSV2RGB)

    tint = rng.normal(1.1, pick(rng, (0.03, 0.03, 0.15)), 3) * pick(rng, (1, 1, 1, rng.uniform(0.35, 1.3)))
    view = grade(add_light(view, rng), tint, rng.uniform(-10, 20), saturation=float(rng.random() > 0.08))
    view = blur(view, 0.2 + 1.1 * rng.random() ** 4)
    noise = cv2.cvtColor(5 * rng.random() ** 3 * grain(rng, size_of(view)), cv2.COLOR_GRAY2RGB)
    return cv2.add(view, noise, dtype=cv2.CV_8U)


def _cut_by_frame(rng: Generator, view: Image) -> tuple[Image, Mask]:
    """Where a close-up reaches past the frame, it repeats the frame's last pixel."""
    width, height = size_of(view)
    cuts = rng.uniform(0.03, 0.15, 4) * (rng.random(4) < pick(rng, (0.35, 0.35, 1)))
    top, bottom, left, right = (cuts * (height, height, width, width)).astype(int).tolist()
    inside = slice(top, height - bottom), slice(left, width - right)
    in_frame = np.zeros((height, width), np.uint8)
    in_frame[inside] = 255
    return cv2.copyMakeBorder(view[inside], top, bottom, left, right, cv2.BORDER_REPLICATE), in_frame
