"""Recognising a card's document type, and which way up it lies, from its artwork."""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..files import sha256, short_digest
from ..imaging.geometry import rectify
from ..vocabulary import UNKNOWN_TYPE, Image, Quad
from .artwork import SHAPE, artwork_of, match_format_1, match_templates
from .config import ANY_DESIGN

FORMAT_1_LENIENCE = 0.75
"""Format 1 set its least matches to choose a route. Taken as they are, they would refuse many cards in shadow."""
_SQUARE = (192, 192)


class Recognition(NamedTuple):
    document_type: str
    quad: Quad
    """Starts at the top left of the design, if that was recognised."""
    mirrored: bool


class Recogniser:
    """`least` is `ModelConfig.document_types`, and `templates` has an entry for each of them."""

    def __init__(self, least: Mapping[str, float], templates: NDArray[np.float32]) -> None:
        self._names, self._least, self._templates = list(least), np.array(list(least.values())), templates
        self.digest = short_digest([list(least.items()), sha256(templates.tobytes())])
        if templates.ndim > 2:
            # Most types use one of their templates, and the others are all 0.
            designs = templates.reshape(-1, *SHAPE)
            self._in_use = designs.any(axis=(1, 2))
            self._designs = designs[self._in_use]
        named = [at for at, name in enumerate(self._names) if name != UNKNOWN_TYPE]
        self.accepts_any_design = ANY_DESIGN in least.values() or not templates[named].any()
        """Whether the model learnt from images that no template describes, so that it cannot call a design unknown."""

    def recognise(self, image: Image, quad: Quad) -> Recognition | None:
        """None if the card matches no template, whichever way it is turned or mirrored."""
        if not self._templates.any():
            return None
        card = rectify(image, quad, _SQUARE)
        poses = [(turns, mirrored) for mirrored in (False, True) for turns in range(4)]
        # All poses, because a nearly symmetrical design also matches its mirror image, though less well.
        matches = np.array([self._match(_posed(card, turns, flip)) for turns, flip in poses])
        matches = np.where((matches >= self._least) & (self._least != ANY_DESIGN), matches, 0)
        if not matches.any():
            return None
        pose, best = np.unravel_index(matches.argmax(), matches.shape)
        turns, mirrored = poses[pose]
        return Recognition(self._names[best], quad if mirrored else np.roll(quad, -turns, axis=0), mirrored)

    def _match(self, card: Image) -> NDArray[np.float32]:
        if self._templates.ndim == 2:
            return match_format_1(card, self._templates) / FORMAT_1_LENIENCE
        matches = np.zeros(len(self._in_use), np.float32)
        matches[self._in_use] = match_templates(artwork_of(card), self._designs)
        return matches.reshape(len(self._names), -1).max(axis=1)


def _posed(card: Image, turns: int, mirrored: bool) -> Image:
    """Turned anticlockwise, then mirrored. NumPy would copy it ten times as slowly."""
    for _ in range(turns):
        card = cv2.rotate(card, cv2.ROTATE_90_COUNTERCLOCKWISE)
    return cv2.flip(card, 1) if mirrored else card
