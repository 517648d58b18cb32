"""One phone camera for every class: lens, Bayer sensor, noise, sharpening, JPEG.

Nothing here knows the label, so nothing here can give it away.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from ..vocabulary import Image
from .paint import blur, grade, grain, shade, size_of


@dataclass(frozen=True)
class Camera:
    lens_blur: float
    """Sigma in pixels at best focus, the photosite's own width included."""
    fringing: float
    """How much larger the red image is than the green."""
    vignetting: float
    noise: float
    """Standard deviation at white in good light, in grey levels."""
    saturation: float
    sharpening: float
    quality: int


@cache
def camera(number: int) -> Camera:
    rng = np.random.default_rng([number, *b"camera"])
    return Camera(
        lens_blur=rng.uniform(0.34, 0.44),
        fringing=rng.uniform(0.0002, 0.001),
        vignetting=rng.uniform(0.04, 0.16),
        noise=rng.uniform(1.5, 3),
        saturation=rng.uniform(0.92, 1.15),
        sharpening=rng.uniform(0.2, 0.8),
        quality=int(rng.integers(80, 92)),
    )


def photograph(rng: Generator, scene: Image, device: Camera) -> bytes:
    """The JPEG that `device` saves of `scene`."""
    mosaic = _expose(rng, _through_lens(rng, scene, device), device)
    developed = cv2.cvtColor(mosaic, cv2.COLOR_BayerRGGB2RGB_EA)
    developed = grade(developed, gain=rng.normal(1, 0.012, 3), saturation=device.saturation)
    sharp = cv2.addWeighted(developed, 1 + device.sharpening, blur(developed, 1.0), -device.sharpening, 0)
    quality = device.quality + int(rng.integers(-6, 5))
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(sharp, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality])
    return jpeg.tobytes()


def _through_lens(rng: Generator, scene: Image, device: Camera) -> list[np.ndarray]:
    # Unequal sigmas stand for the shake of a hand.
    across, down = 0.25 + 0.85 * rng.random() ** 2 * rng.uniform(0.6, 1.2, 2)
    focused = cv2.GaussianBlur(scene, (0, 0), across, sigmaY=down)
    radius = np.linspace(-1, 1, 32) ** 2
    red, green, blue = cv2.split(shade(focused, 1 - device.vignetting * np.add.outer(radius, radius) / 2))
    width, height = size_of(scene)
    magnify = cv2.getRotationMatrix2D((width / 2, height / 2), 0, 1 + device.fringing)
    return [cv2.warpAffine(red, magnify, (width, height), borderMode=cv2.BORDER_REPLICATE), green, blue]


def _expose(rng: Generator, planes: list[np.ndarray], device: Camera) -> np.ndarray:
    red, mosaic, blue = planes
    mosaic[0::2, 0::2], mosaic[1::2, 1::2] = red[0::2, 0::2], blue[1::2, 1::2]
    sensitivity = np.exp(rng.uniform(-0.7, 1.1))
    # Shot noise grows with the root of the signal, above a floor of read noise.
    sigma = device.noise * sensitivity * np.sqrt(0.15 + 0.85 * np.arange(256) / 255)
    noise = cv2.LUT(mosaic, sigma.astype(np.float32)) * grain(rng, size_of(mosaic))
    return cv2.add(mosaic, noise, dtype=cv2.CV_8U)
