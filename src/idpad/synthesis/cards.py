"""A holder's data put on a blank card, and what the issuer's finish adds to it."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from ..vocabulary import Image
from .artwork import blank, rosette
from .countries import CARD_SIZE, MONO, Box, Country
from .holders import Holder
from .lettering import condense, stamp, typeset
from .paint import Mask, blend, blur, clouds, grade, rounded_outline, silhouette, stroke

INK = (28, 28, 34)
FOIL_SIDE = 220


def issue_card(rng: Generator, country: Country, holder: Holder) -> Image:
    """A genuine card, flat, from a print batch of its own."""
    card = personalise(blank(country), country, holder, country.font, rng.integers(-2, 3, (1, 2)))
    add_foil(card, rng, country)
    return grade(card, gain=rng.normal(1, 0.012, 3), saturation=rng.uniform(0.9, 1.1))


def personalise(template: Image, country: Country, holder: Holder, font: str, offsets: np.ndarray) -> Image:
    """`offsets` moves the fields off their places: one (x, y) for all, or one for each."""
    card = template.copy()
    box, portrait = country.portrait, holder.portrait
    if country.engraved:
        portrait = cv2.multiply(card[box.region], grade(portrait, gain=1.12, saturation=0), scale=1 / 255)
    stamp(card, _portrait_mask(box.size), (box.x, box.y), portrait)

    for row, (dx, dy) in enumerate(np.broadcast_to(offsets, (len(holder.values), 2))):
        field = country.rows(row)
        line = condense(typeset(holder.values[row], font, 42), field.width - 16)
        stamp(card, line, (field.x + 6 + dx, field.y + 28 + dy), INK)

    if country.machine_readable:
        for y, parts in ((590, ("IDUTO", *holder.values[2:])), (650, holder.values[:2])):
            letters = "".join(c if c.isalnum() else "<" for c in "<<".join(parts).replace(".", ""))
            stamp(card, typeset(letters.ljust(38, "<")[:38], MONO, 47), (66, y), INK)
    else:
        stroke(card, np.add(holder.signature, (country.data.x + 150, 685)), (25, 30, 70), 2)
    return card


def add_foil(card: Image, rng: Generator, country: Country) -> None:
    """Lay the diffractive seal over the portrait's corner, in place."""
    box = country.portrait
    x = min(box.x + box.width - 130, CARD_SIZE[0] - FOIL_SIDE)
    seal = Box(x, box.y + box.height - 170, FOIL_SIDE, FOIL_SIDE)
    hue = ((rng.uniform(0, 180) + 35 * clouds(rng, seal.size, (3, 3))) % 180).astype(np.uint8)
    colours = cv2.cvtColor(cv2.merge([hue, np.full_like(hue, 120), np.full_like(hue, 245)]), cv2.COLOR_HSV2RGB)
    lines = cv2.convertScaleAbs(_foil_mask(country.petals), alpha=rng.uniform(0.3, 0.8))
    card[seal.region] = blend(card[seal.region], colours, lines)


@cache
def _portrait_mask(size: tuple[int, int]) -> Mask:
    # A genuine portrait fades into the background, which is what a pasted one fails to do.
    return blur(silhouette(size, rounded_outline((size[0] - 20, size[1] - 20), 16) + 10), 4)


@cache
def _foil_mask(petals: int) -> Mask:
    middle = FOIL_SIDE / 2
    return rosette((middle, middle), middle - 4, petals)[:FOIL_SIDE, :FOIL_SIDE]
