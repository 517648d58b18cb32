"""The two species that change what a card shows: composites and synthetic cards.

`flaw` is how badly the attacker works: about 1 for the crudest, near 0 for the best.
"""

import cv2
import numpy as np
from numpy.random import Generator

from ..vocabulary import Image
from .artwork import blank
from .cards import add_foil, personalise
from .countries import BOOK, CARD_SIZE, FIELDS, LIGHT, MONO, SANS, SERIF, Box, Country
from .holders import Holder
from .paint import blend, blur, clouds, grade, pick, shade, silhouette, size_of

SURROUND = 18
"""Pixels of the card round a pasted part that its edge and shadow may touch."""


def make_composite(rng: Generator, country: Country, card: Image, donor: Image, flaw: float) -> tuple[Image, Box]:
    """The card with the donor's portrait or some of the donor's fields, and the box of the edit."""
    if rng.random() < 0.5:
        part = country.portrait
    else:
        count = int(np.clip(round(len(FIELDS) * flaw + rng.uniform(-0.5, 1)), 1, len(FIELDS)))
        part = country.rows(int(rng.integers(len(FIELDS) - count + 1)), count)
    box = Box(part.x - SURROUND, part.y - SURROUND, part.width + 2 * SURROUND, part.height + 2 * SURROUND)

    patch = _recapture(rng, donor[box.region], flaw)
    cut = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * part.size + SURROUND + rng.uniform(-5, 5, (4, 2)) * flaw
    seamless = rng.random() > 1.5 * flaw
    composite = card.copy()
    join = _blend_in if seamless else _glue_on
    composite[box.region] = join(rng, card[box.region], patch, cut, flaw)
    return composite, box


def make_synthetic(rng: Generator, country: Country, holder: Holder, flaw: float) -> Image:
    """A card made from nothing, on a template that only approaches the issuer's."""
    detail = float(np.clip(1 - 1.3 * flaw, 0, 1))
    template = cv2.addWeighted(blank(country), detail, blank(country, security_print=False), 1 - detail, 0)
    # Generative models leave blotches of colour and lines that are not quite straight.
    blotches = cv2.merge([clouds(rng, (120, 76), (14, 9)) for _ in range(3)]) * 20 * flaw + 128
    stains = cv2.resize(cv2.convertScaleAbs(blotches), CARD_SIZE)
    template = cv2.addWeighted(template, 1, stains, 1, -128)

    fonts = [font for font in (SANS, SERIF, MONO, BOOK, LIGHT) if font != country.font]
    font = pick(rng, fonts) if rng.random() < flaw else country.font
    offsets = np.round(rng.uniform(-12, 12, (len(FIELDS), 2)) * flaw).astype(int)
    card = personalise(template, country, holder, font, offsets)
    if rng.random() > flaw:
        add_foil(card, rng, country)

    x = np.arange(CARD_SIZE[0], dtype=np.float32) + 3.5 * flaw * clouds(rng, CARD_SIZE, (30, 19))
    y = np.arange(CARD_SIZE[1], dtype=np.float32)[:, None] + 3.5 * flaw * clouds(rng, CARD_SIZE, (30, 19))
    return cv2.remap(card, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _recapture(rng: Generator, patch: Image, flaw: float) -> Image:
    """The donor's part has been through another camera: it is askew, softer and of another colour."""
    width, height = size_of(patch)
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-3, 3) * flaw, 1 + 0.02 * flaw)
    turn[:, 2] += rng.uniform(-3, 3, 2)
    moved = cv2.warpAffine(patch, turn, (width, height), borderMode=cv2.BORDER_REFLECT)
    cast = rng.permutation([0.05, -0.1, -0.28]) * flaw * (1 + 0.7 * flaw)
    return grade(blur(moved, 0.3 + 0.7 * flaw), gain=1 + cast)


def _glue_on(rng: Generator, under: Image, patch: Image, cut: np.ndarray, flaw: float) -> Image:
    size = size_of(under)
    rim = cut + np.sign(cut - cut.mean(axis=0)) * 4 * flaw * (1 + flaw)
    shadow = blur(silhouette(size, rim + np.sign(rng.normal(size=2)) * (1 + 3 * flaw)), 1.5)
    under = shade(under, 1 - min(0.85, 0.1 + 0.9 * flaw) * shadow / np.float32(255))
    return blend(blend(under, (248, 246, 240), silhouette(size, rim)), patch, silhouette(size, cut))


def _blend_in(rng: Generator, under: Image, patch: Image, cut: np.ndarray, flaw: float) -> Image:
    # Matching the colour at the seam gives most of Poisson blending's look at a hundredth of its cost.
    mask = blur(silhouette(size_of(under), cut), rng.uniform(2, 4))
    seam = cv2.inRange(mask, 5, 250)
    mismatch = np.subtract(cv2.mean(under, seam), cv2.mean(patch, seam))[:3]
    return blend(under, grade(patch, lift=mismatch * max(0.0, 1 - flaw)), mask)
