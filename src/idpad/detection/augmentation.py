"""What differs between two captures of one thing. Every class gets the same."""

import cv2
import numpy as np
from numpy.random import Generator

from ..synthesis.paint import blur, grade
from ..vocabulary import Image


def light(rng: Generator, pixels: Image) -> Image:
    """Changes of light and compression, mild enough to leave the fine texture that betrays a copy."""
    gain = rng.uniform(0.75, 1.2) * rng.uniform(0.94, 1.06, 3)
    pixels = grade(pixels, gain, rng.uniform(-15, 15), rng.uniform(0.85, 1.15))
    if rng.random() < 0.15:
        pixels = blur(pixels, rng.uniform(0.3, 0.8))
    if rng.random() < 0.15:
        pixels = _noise(rng, pixels, rng.uniform(1, 4))
    return _jpeg(rng, pixels, 70) if rng.random() < 0.3 else pixels


def aggressive(rng: Generator, pixels: Image) -> Image:
    """The two-stage paper's list: colour, light, contrast, perspective, crop and pad, noise, dropout, blur."""
    height, width = pixels.shape[:2]
    frame = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    moved = (frame - frame.mean(0)) * rng.uniform(0.9, 1.1) + frame.mean(0)
    moved += rng.uniform(-0.05, 0.05, (4, 2)) * (width, height)
    pixels = cv2.warpPerspective(pixels, cv2.getPerspectiveTransform(frame, moved.astype(np.float32)), (width, height))
    contrast = rng.uniform(0.6, 1.4)
    lift = 128 * (1 - contrast) + rng.uniform(-30, 30)
    pixels = grade(pixels, contrast * rng.uniform(0.85, 1.15, 3), lift, rng.uniform(0.6, 1.4))
    if rng.random() < 0.4:
        pixels = blur(pixels, rng.uniform(0.3, 1.5))
    if rng.random() < 0.4:
        pixels = _noise(rng, pixels, rng.uniform(2, 10))
    if rng.random() < 0.3:
        kept = (rng.random((12, 12)) > 0.06).astype(np.uint8)
        pixels = pixels * cv2.resize(kept, (width, height), interpolation=cv2.INTER_NEAREST)[..., None]
    return pixels


AUGMENTATIONS = {"light": light, "aggressive": aggressive}


def _noise(rng: Generator, pixels: Image, deviation: float) -> Image:
    return cv2.add(pixels, deviation * rng.standard_normal(pixels.shape, np.float32), dtype=cv2.CV_8U)


def _jpeg(rng: Generator, pixels: Image, lowest_quality: int) -> Image:
    options = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(lowest_quality, 96))]
    encoded = cv2.imencode(".jpg", cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)[1]
    return cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)
