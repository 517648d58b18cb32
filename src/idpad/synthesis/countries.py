"""The invented countries, and where each puts things on its card. Positions are in the card's pixels."""

from dataclasses import dataclass
from typing import NamedTuple

CARD_SIZE = (1200, 756)
"""An ID-1 card, 85.6 by 54 mm, at 14 pixels a millimetre."""
CORNER_RADIUS = 45
FIELDS = ("Surname", "Given name", "Date of birth", "Document no.", "Date of expiry")


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @property
    def region(self) -> tuple[slice, slice]:
        """The index of this box in an image."""
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height


@dataclass(frozen=True)
class Country:
    title: str
    locale: str
    """Faker's source of names."""
    hues: tuple[float, float]
    """The background fades from the first to the second, as in rainbow printing."""
    font: str
    portrait: Box
    data: Box
    """Holds `FIELDS`, a row each."""
    emblem: tuple[int, int]
    petals: int
    """Symmetry of the guilloche rosettes."""
    banner: bool = False
    chip: tuple[int, int] | None = None
    machine_readable: bool = False
    engraved: bool = False
    """The portrait is burnt in by laser, so it is grey and the background shows through it."""

    def rows(self, first: int, count: int = 1) -> Box:
        """The box of `count` consecutive fields, captions included."""
        pitch = self.data.height // len(FIELDS)
        return Box(self.data.x, self.data.y + first * pitch, self.data.width, count * pitch)


SANS, SERIF, MONO = "DejaVuSans-Bold", "DejaVuSerif-Bold", "DejaVuSansMono-Bold"
BOOK, LIGHT = "STIXGeneralBol", "DejaVuSans"

# fmt: off
DESIGNS = {
    "arvenia": Country("REPUBLIC OF ARVENIA", "it_IT", (0.55, 0.36), SANS,
                       Box(55, 180, 340, 440), Box(440, 160, 470, 480), (1040, 330), 12, banner=True),
    "belmora": Country("KINGDOM OF BELMORA", "fr_FR", (0.97, 0.62), SERIF,
                       Box(810, 170, 335, 430), Box(290, 155, 480, 490), (150, 540), 9, chip=(70, 250)),
    "cordaza": Country("UNITED STATES OF CORDAZA", "es_ES", (0.12, 0.02), LIGHT,
                       Box(60, 150, 300, 385), Box(410, 140, 480, 415), (1040, 290), 16,
                       machine_readable=True, engraved=True),
    "drevnik": Country("FEDERATION OF DREVNIK", "pl_PL", (0.30, 0.14), MONO,
                       Box(50, 215, 370, 470), Box(650, 170, 490, 500), (535, 290), 7,
                       chip=(460, 470), engraved=True),
    "eskarra": Country("COMMONWEALTH OF ESKARRA", "sv_SE", (0.74, 0.52), BOOK,
                       Box(850, 155, 295, 380), Box(60, 145, 470, 410), (690, 300), 20,
                       banner=True, machine_readable=True),
    "fenwald": Country("FREE STATE OF FENWALD", "de_DE", (0.47, 0.10), LIGHT,
                       Box(230, 185, 325, 420), Box(610, 160, 520, 470), (118, 290), 10),
    "galvane": Country("ISLANDS OF GALVANE", "pt_BR", (0.06, 0.45), SANS,
                       Box(560, 190, 320, 410), Box(55, 165, 465, 480), (1045, 530), 14,
                       banner=True, chip=(970, 200), engraved=True),
    "hestria": Country("PRINCIPALITY OF HESTRIA", "nl_NL", (0.62, 0.88), SERIF,
                       Box(70, 160, 290, 375), Box(660, 140, 480, 415), (510, 400), 8,
                       machine_readable=True),
}
# fmt: on

COUNTRIES = tuple(DESIGNS)
