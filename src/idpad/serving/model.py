"""One loaded bundle: from an image to a verdict."""

import math
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
from pydantic import BaseModel

from .. import __version__
from ..errors import InputError
from ..files import short_digest
from ..imaging.geometry import full_frame
from ..imaging.photo import read_capture
from ..imaging.video import is_video
from ..segmentation.segmenter import Location, Segmenter
from ..vocabulary import STAGES, UNKNOWN_TYPE, Capture, Image, Quad
from .artwork import is_blank
from .bundle import SEGMENTER, Bundle
from .cascade import INSPECTED, Cascade, Loader, card_appearance, load_on_cpu
from .clips import Choice, Frame, choose_frame, numbered_frames
from .lazy_image import Array, LazyImage
from .quality import SEVERAL_CARDS, Quality, assess
from .recognition import Recognition

UNKNOWN_DESIGN, MIRRORED = "unknown_type", "mirrored"


class SeveralCardsError(InputError):
    """The frames of a clip show more than one card."""


@dataclass(frozen=True)
class Result:
    decision: Literal["bona_fide", "attack", "no_response"]
    score: float | None
    """The lowest of `stages`, or None with `no_response`. A capture is bona fide only if it is above 0."""
    species: str | None
    document_type: str | None
    stages: dict[str, float | None]
    """Each stage's score, less its threshold. None if the stage was not run."""
    model: str
    quad: list[list[float]] | None
    problems: list[str]
    """Why there is no response, and what to do better in a retake."""


class _Inspection(BaseModel):
    """What is known of a capture before any stage has seen it."""

    problems: list[str]
    quad: list[list[float]] | None = None
    """In the file's pixels. None if there is no one card."""
    document_type: str = UNKNOWN_TYPE
    faults: list[str] = []
    too_poor: bool = False


class Model:
    def __init__(self, bundle: Bundle, threads: int = 1, load: Loader | None = None) -> None:
        self.id = bundle.contents.model
        self.cascade = Cascade(bundle.files, load or partial(load_on_cpu, threads=threads))
        self._segmenter = Segmenter(bundle.files[SEGMENTER], threads)
        self._location = short_digest([bundle.contents.checksums[SEGMENTER], __version__])
        self._inspection = short_digest([self._location, self.cascade.recogniser.digest])

    def locate(self, image: Image, cropped: bool = False) -> Quad | None:
        return full_frame(image) if cropped else self._segmenter.locate(image)

    def assess(self, capture: Capture) -> Quality:
        return self._look_at(0, capture, cropped=False).quality

    def best_frame(self, frames: Iterable[Capture]) -> tuple[int, Quality]:
        choice = self._choose_frame(frames, cropped=False)
        if not choice.one_card:
            # A caller who goes on to score the frame would never learn of the other card.
            raise SeveralCardsError(f"The frames show more than one card ({SEVERAL_CARDS}). Send a clip of one card.")
        return choice.frame.position, choice.frame.quality

    def score_clip(
        self, frames: Sequence[Capture], cropped: bool = False, document_type: str | None = None
    ) -> tuple[int, Result]:
        """The position of the best frame, and the verdict. `frames` are images, or one video."""
        if len(frames) == 1:
            frames = [read_capture(frames[0])]
            if not is_video(frames[0]):
                return 0, self.score_image(LazyImage.of(frames[0]), cropped, document_type)
        best, one_card = self._choose_frame(frames, cropped)
        if not one_card:
            return best.position, self.no_response(None, [SEVERAL_CARDS])
        return best.position, self.score_image(LazyImage.of(best.capture), cropped, document_type)

    def no_response(self, corners: list[list[float]] | None, problems: list[str]) -> Result:
        return Result("no_response", None, None, None, dict.fromkeys(STAGES), self.id, corners, problems)

    def score(self, capture: Capture, cropped: bool = False, document_type: str | None = None) -> Result:
        """The type is always recognised from the image. Naming one can only add its checks."""
        return self.score_clip([capture], cropped, document_type)[1]

    def score_image(self, image: LazyImage, cropped: bool = False, document_type: str | None = None) -> Result:
        def inspect() -> Array:
            return np.frombuffer(self._inspect(image, cropped).model_dump_json().encode(), np.uint8)

        card = _Inspection.model_validate_json(
            image.cached(self._inspection, bytes([bool(cropped)]), inspect).tobytes()
        )
        if card.quad is None:
            return self.no_response(None, card.problems)
        named = document_type if document_type and document_type != UNKNOWN_TYPE else card.document_type
        faults = card.faults
        if named not in self.cascade.config.document_types:
            named = UNKNOWN_TYPE
        if named == UNKNOWN_TYPE != card.document_type and not self.cascade.recogniser.accepts_any_design:
            faults = faults or [UNKNOWN_DESIGN]
        unanswered = self.no_response(np.round(card.quad, 1).tolist(), faults + card.problems)

        findings = list(self.cascade.examine(image, np.array(card.quad, np.float32), card.document_type, named))
        margins = [finding.score - self.cascade.config.thresholds[finding.stage] for finding in findings]
        # With no check that applies, or one that broke down, there is no ground for accepting.
        if not margins or not all(map(math.isfinite, margins)):
            return unanswered
        stages = unanswered.stages | dict(zip((finding.stage for finding in findings), margins, strict=True))
        unanswered = replace(unanswered, document_type=named, stages=stages)
        score = min(margins)
        if faults or (card.too_poor and score > 0):
            return unanswered
        if score > 0:
            return replace(unanswered, decision="bona_fide", score=score)
        evidence = findings[margins.index(score)].evidence
        return replace(unanswered, decision="attack", score=score, species=max(evidence, key=evidence.__getitem__))

    def _inspect(self, image: LazyImage, cropped: bool) -> _Inspection:
        in_file, several = self._find(image, cropped)
        if in_file is None or several:
            return _Inspection(problems=assess(image.photo.overview()[0], in_file, several).problems)
        pixels, quad = image.photo.card(in_file, INSPECTED)
        reduction = np.ptp(in_file) / np.ptp(quad)
        found = self.cascade.recogniser.recognise(pixels, quad)
        quad = found.quad if found else quad
        quality = assess(pixels, quad)
        return _Inspection(
            problems=quality.problems,
            quad=(reduction * quad).tolist(),
            document_type=found.document_type if found else UNKNOWN_TYPE,
            faults=self._design_faults(pixels, quad, found, cropped),
            # The limits on quality are a card's. A cropped image of no known design may be of anything.
            too_poor=bool(quality.severe and (found or not cropped)),
        )

    def _find(self, image: LazyImage, cropped: bool) -> Location:
        """In the file's pixels. Cached by itself, so that a new document type does not run the segmenter again."""

        def find() -> Array:
            pixels, reduction = image.photo.overview()
            quad, several = (full_frame(pixels), False) if cropped else self._segmenter.find(pixels)
            return np.array([several, *([] if quad is None else reduction * quad.ravel())], np.float32)

        several, *corners = find() if cropped else image.cached(self._location, b"", find)
        return Location(np.reshape(corners, (4, 2)) if corners else None, bool(several))

    def _choose_frame(self, frames: Iterable[Capture], cropped: bool) -> Choice:
        with closing(numbered_frames(frames)) as numbered:
            return choose_frame(self._look_at(position, capture, cropped) for position, capture in numbered)

    def _look_at(self, position: int, capture: Capture, cropped: bool) -> Frame:
        quad, several = self._find(image := LazyImage.of(capture), cropped)
        if quad is None:
            return Frame(position, capture, assess(image.photo.overview()[0], None, several), None)
        card = image.photo.card(quad, INSPECTED)
        return Frame(position, capture, assess(*card, several), card_appearance(*card))

    def _design_faults(self, image: Image, quad: Quad, found: Recognition | None, cropped: bool) -> list[str]:
        """The problems with what the card shows. Each of them rules out an answer."""
        if found and found.mirrored:
            return [MIRRORED]
        if self.cascade.recogniser.accepts_any_design:
            return [UNKNOWN_DESIGN] if not (found or cropped) and is_blank(card_appearance(image, quad)) else []
        if found:
            return []
        # Only now is there reason to doubt that a cropped image is one card.
        return [SEVERAL_CARDS] if cropped and self._segmenter.find(image).several else [UNKNOWN_DESIGN]
