"""Invented people."""

import threading
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from pathlib import Path

import numpy as np
from faker import Faker
from numpy.random import Generator
from numpy.typing import NDArray

from ..vocabulary import Image
from .countries import Country
from .photos import read_cropped
from .portraits import draw_portrait

# A Faker is slow to build, so threads share one, and its seed must hold until both names are drawn.
_faker = cache(Faker)
_naming = threading.Lock()


@dataclass(frozen=True)
class Holder:
    values: tuple[str, ...]
    """One for each of `countries.FIELDS`."""
    portrait: Image
    signature: NDArray[np.float64]
    """The pen's path, in pixels from where it starts."""


def invent_holder(rng: Generator, country: Country, face: Path | None = None) -> Holder:
    with _naming:
        faker = _faker(country.locale)
        faker.seed_instance(int(rng.integers(2**63)))
        names = faker.last_name().upper(), faker.first_name().upper()
    born = date(1950, 1, 1) + timedelta(days=int(rng.integers(20_000)))
    expires = date(2030, 1, 1) + timedelta(days=int(rng.integers(3_650)))
    values = (*names, f"{born:%d.%m.%Y}", f"X{rng.integers(10**8):08d}", f"{expires:%d.%m.%Y}")
    size = country.portrait.size
    return Holder(values, read_cropped(face, size) if face else draw_portrait(rng, size), _sign(rng))


def _sign(rng: Generator) -> NDArray[np.float64]:
    time = np.linspace(0, 1, 300)[:, None]
    loops = np.sin(time[..., None] * rng.uniform(15, 70, (2, 3)) + rng.uniform(0, 7, (2, 3))).sum(axis=2)
    return time * (rng.uniform(150, 230), 0) + loops * (8, 9) * (1.2 - 0.7 * time)
