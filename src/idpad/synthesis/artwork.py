"""A country's blank card: security printing and everything else that is the same for every holder."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from ..vocabulary import Image
from .countries import CARD_SIZE, FIELDS, LIGHT, SANS, Country
from .lettering import condense, stamp, typeset
from .paint import Mask, blend, fill, hsv, oval, rounded_outline, stroke

WIDTH, HEIGHT = CARD_SIZE


@cache
def blank(country: Country, security_print: bool = True) -> Image:
    """The card before it is personalised. The result is shared, so it is read-only."""
    card = _rainbow(country, saturation=0.13, value=0.93)
    if security_print:
        card = blend(card, _rainbow(country, saturation=0.5, value=0.68), _guilloche(country))
        _microprint(card, country)
    _heading(card, country)
    _emblem(card, country)
    if country.chip:
        _chip(card, country.chip)
    for row, caption in enumerate(FIELDS):
        box = country.rows(row)
        stamp(card, typeset(caption, LIGHT, 20), (box.x + 6, box.y + 4), hsv(country.hues[0], 0.8, 0.4))
    card.flags.writeable = False
    return card


def rosette(centre: tuple[float, float], radius: float, petals: int) -> Mask:
    """Three rings of interlaced sine waves, as a rose engine cuts them."""
    lines = np.zeros((HEIGHT, WIDTH), np.uint8)
    angle = np.linspace(0, 2 * np.pi, 720)
    circle = np.column_stack([np.cos(angle), np.sin(angle)])
    for ring, depth in ((0.84, 0.13), (0.55, 0.15), (0.25, 0.12)):
        for phase in np.linspace(0, 2 * np.pi, 7, endpoint=False):
            reach = ring + depth * np.sin(petals * angle + phase) + 0.03 * np.cos(2 * petals * angle)
            stroke(lines, centre + radius * reach[:, None] * circle, 255)
    return lines


def _rainbow(country: Country, saturation: float, value: float) -> Image:
    first, second = (hsv(hue, saturation, value) for hue in country.hues)
    return cv2.resize(np.array([[first, second, first]], np.uint8), CARD_SIZE)


def _guilloche(country: Country) -> Mask:
    lines = np.zeros((HEIGHT, WIDTH), np.uint8)
    x = np.linspace(0, WIDTH, 300)
    swing = 2 * np.pi * x / WIDTH * country.petals / 3
    for y in range(-40, HEIGHT + 40, 9 + country.petals % 5):
        stroke(lines, np.column_stack([x, y + 22 * np.sin(swing + y / 70)]), 130)
        stroke(lines, np.column_stack([x, y + 14 * np.sin(1.7 * swing - y / 45)]), 90)
    data = country.data
    centre = (data.x + 0.6 * data.width, data.y + 0.5 * data.height)
    return np.maximum(lines, rosette(centre, 270, country.petals))


def _microprint(card: Image, country: Country) -> None:
    # Drawn large and reduced, because font hinting would make 0.5 mm letters unnaturally crisp.
    large = typeset(f"{country.title} SPECIMEN " * 10, SANS, 28)
    line = cv2.resize(large, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    for y in (122, 131, HEIGHT - 30, HEIGHT - 21):
        stamp(card, line, (0, y), hsv(country.hues[1], 0.7, 0.45))


def _heading(card: Image, country: Country) -> None:
    ink = hsv(country.hues[0], 0.8, 0.42)
    if country.banner:
        card[:116] = ink
        ink = (240, 240, 235)
    stamp(card, condense(typeset(country.title, country.font, 46), 720), (170, 22), ink)
    stamp(card, typeset("IDENTITY CARD", LIGHT, 24), (172, 80), ink)
    for stripe, colour in enumerate((hsv(country.hues[1], 0.85, 0.8), (245, 245, 240), (30, 30, 40))):
        card[30 + 22 * stripe : 52 + 22 * stripe, 50:150] = colour
    card[32:92, 915:1160] = (245, 240, 235)
    stamp(card, typeset("SPECIMEN", SANS, 40), (925, 38), (200, 30, 35))


def _emblem(card: Image, country: Country) -> None:
    ink = hsv(country.hues[1], 0.65, 0.6)
    for radius in (92, 84):
        stroke(card, oval(country.emblem, radius), ink, 2)
    fill(card, _star(country.emblem, 76, country.petals), ink)
    fill(card, _star(country.emblem, 34, 5), hsv(country.hues[0], 0.2, 0.95))


def _star(centre: tuple[int, int], radius: int, points: int) -> NDArray[np.float64]:
    angles = np.linspace(0, 2 * np.pi, 2 * points, endpoint=False)
    reach = np.tile([radius, 0.55 * radius], points)
    return centre + reach[:, None] * np.column_stack([np.sin(angles), -np.cos(angles)])


def _chip(card: Image, at: tuple[int, int]) -> None:
    groove = (120, 95, 45)
    fill(card, rounded_outline((155, 125), 20) + at, (205, 175, 100))
    for y in (42, 84):
        stroke(card, np.add([(0, y), (155, y)], at), groove, 2)
    fill(card, rounded_outline((55, 85), 14) + at + (50, 20), groove)
    fill(card, rounded_outline((49, 79), 12) + at + (53, 23), (215, 185, 110))
