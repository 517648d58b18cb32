"""The photos in a label file whose card has a known place."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..synthesis.photos import read_photo
from ..vocabulary import UNKNOWN_TYPE, Image, Quad
from .geometry import full_frame, is_clockwise_and_convex


@dataclass(frozen=True)
class Annotation:
    path: Path
    document_type: str
    quad: Quad | None
    """None when the image is the card alone."""

    def read(self) -> tuple[Image, Quad]:
        image = read_photo(self.path)
        return image, full_frame(image) if self.quad is None else self.quad


def read_annotations(label_file: Path) -> list[Annotation]:
    """The rows that have a `quad`, or are `cropped`."""
    try:
        with label_file.open(newline="", encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"Cannot read {label_file} as a label file: {error}") from error
    annotations = [
        Annotation(
            label_file.parent / row["path"],
            row.get("document_type") or UNKNOWN_TYPE,
            _parse_quad(row["quad"], f"{label_file}, line {line}") if row.get("quad") else None,
        )
        for line, row in enumerate(rows, start=2)
        if row.get("path") and (row.get("quad") or (row.get("cropped") or "").lower() == "true")
    ]
    if not annotations:
        raise InputError(f"No row of {label_file} has a path with a quad, or with cropped set to true.")
    return annotations


def _parse_quad(text: str, where: str) -> Quad:
    problem = f"{where}: a quad is x1 y1 ... x4 y4, clockwise from the card's top left, not {text!r}."
    try:
        quad = np.array(text.split(), np.float32).reshape(4, 2)
    except ValueError as error:
        raise InputError(problem) from error
    if not is_clockwise_and_convex(quad):
        raise InputError(problem)
    return quad
