"""Training batches for a stage: crops, and where in each its label holds."""

from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
import torch
from numpy.random import Generator
from numpy.typing import NDArray

from ..errors import InputError
from ..settings import StageRecipe
from ..synthesis.forgery import MIN_CARDS, Layout, forge_composite, forge_synthetic
from ..vocabulary import BONA_FIDE, Image
from .augmentation import AUGMENTATIONS
from .cards import Cards
from .distributed import share
from .networks import is_local
from .sampling import balanced_class_weights, draw_odds

CROPS_PER_CARD, CROPS_PER_WHOLE_CARD = 2, 4
LAYOUT_CARDS = 16
# Forgeries made here, for each bona fide card, when the stage knows their species.
FORGED = {"composite": 1.0, "synthetic": 0.1}
Box = NDArray[np.float32]
_WHOLE = np.array([0, 0, 1, 1], np.float32)


class CropBatch(NamedTuple):
    pixels: torch.Tensor
    classes: torch.Tensor
    """0 is bona fide, and the species follow."""
    boxes: torch.Tensor
    """Left, top, right and bottom of where the class holds, as shares of the crop."""
    cards: torch.Tensor = torch.empty(0)
    """Whole cards, reduced, for the overview."""
    card_classes: torch.Tensor = torch.empty(0)


class CropBatches(torch.utils.data.Dataset[CropBatch]):
    """The batch of a step depends on the seed and the step alone, whichever process builds it."""

    def __init__(
        self, cards: Cards, species: list[str], recipe: StageRecipe, seed: int, recovered_weight: float
    ) -> None:
        self._cards, self._recipe, self._seed = cards, recipe, seed
        self._classes = [BONA_FIDE, *species]
        self._layouts: dict[str, Layout] = {}
        real = cards.table.assign(position=range(len(cards)), forged=False).reset_index(drop=True)
        bona_fide = real[real["label"] == BONA_FIDE]
        # One card a person, so that a layout shows what differs between people.
        people = bona_fide.drop_duplicates(["document_type", "group"]).groupby("document_type")["position"]
        self._peers = {name: each.to_numpy() for name, each in people if len(each) >= MIN_CARDS}
        forgeable = bona_fide[bona_fide["document_type"].isin(self._peers) & recipe.forge]
        forged = [
            forgeable.iloc[:: round(1 / share)].assign(label=label, forged=True)
            for label, share in FORGED.items()
            if label in species
        ]
        rows = pd.concat([real, *forged], ignore_index=True)
        self._records = list(rows[["position", "label", "forged", "document_type"]].itertuples(index=False))
        # The overview draws from the real rows alone, which come first: it could not see most of these forgeries.
        odds = [pd.Series(draw_odds(table, recovered_weight), table["label"]) for table in (rows, real)]
        self._cumulative = [np.cumsum(each.to_numpy()) for each in odds]
        self.class_weights = np.array(
            [
                balanced_class_weights(each.groupby(level=0).sum()).reindex(self._classes, fill_value=0.0)
                for each in odds
            ]
        )
        """For the crops, and for the whole cards."""
        self.located: dict[int, Box] = {}
        """Where the network itself suspects the edit of a card whose label gave no box."""

    def unlocated(self, steps: range) -> list[int]:
        """The cards that these steps will draw and that hide an edit somewhere."""
        drawn = {row for step in steps for _, row in self._draw(step)}
        records = [self._records[row] for row in sorted(drawn)]
        return [
            position
            for position, label, forged, _ in records
            if is_local(label, self._recipe) and not forged and self._cards.edit_box(position) is None
        ]

    def __getitem__(self, step: int) -> CropBatch:
        samples = []
        for slot, row in self._draw(step):
            rng = np.random.default_rng([self._seed, step, 1 + slot])
            card, label, box = self._card(rng, row)
            views = [(card, label, box)] * (CROPS_PER_CARD if self._recipe.crop else 1)
            seeds = rng.integers(2**63, size=len(views))
            if self._records[row].forged and len(views) > 1:
                # The very same crop of the untouched card, so that the edit is all there is to learn from.
                views[1], seeds[1] = (self._cards.card(self._records[row].position), BONA_FIDE, box), seeds[0]
            for (card, label, box), rng in zip(views, map(np.random.default_rng, seeds), strict=True):
                pixels, shares = self._crop(rng, card, box)
                shares = _WHOLE if label == BONA_FIDE else shares
                samples.append(
                    (AUGMENTATIONS[self._recipe.augmentation](rng, pixels), self._classes.index(label), shares)
                )
        crops, classes, boxes = (torch.from_numpy(np.stack(part)) for part in zip(*samples, strict=True))
        return CropBatch(crops, classes, boxes, *self._whole_cards(step))

    def _whole_cards(self, step: int) -> tuple[torch.Tensor, torch.Tensor]:
        cards, classes = [], []
        for slot, row in self._draw(step, whole=True) if self._recipe.overview else ():
            card, factor = self._cards.card(row), self._recipe.overview or 1
            width, height = (side // factor for side in self._cards.size)
            reduced = cv2.resize(
                card[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA
            )
            cards.append(
                AUGMENTATIONS[self._recipe.augmentation](
                    np.random.default_rng([self._seed, step, 1 + slot, 1]), reduced
                )
            )
            classes.append(self._classes.index(self._records[row].label))
        return torch.from_numpy(np.array(cards)), torch.tensor(classes)

    def _draw(self, step: int, whole: bool = False) -> list[tuple[int, int]]:
        """This process's slots in the batch, and the row drawn for each."""
        count = max(
            2, self._recipe.batch // (CROPS_PER_WHOLE_CARD if whole else CROPS_PER_CARD if self._recipe.crop else 1)
        )
        rank, processes = share()
        if count % processes:
            raise InputError(f"params.yaml: {count} cards of a batch cannot be shared among {processes} processes.")
        chances = np.random.default_rng([self._seed, step, 0, int(whole)]).random(count)
        rows = np.searchsorted(self._cumulative[whole][:-1], chances, side="right").tolist()
        return list(enumerate(rows))[rank::processes]

    def _card(self, rng: Generator, row: int) -> tuple[Image, str, Box | None]:
        position, label, forged, document_type = self._records[row]
        card = self._cards.card(position)
        if not forged:
            box = self._cards.edit_box(position) if is_local(label, self._recipe) else None
            return card, label, self.located.get(position) if box is None else box
        layout, peers = self._layout(document_type), self._peers[document_type]
        if not layout.fields and not layout.portrait:
            return card, BONA_FIDE, None
        donor = self._cards.card(int(rng.choice(peers[peers != position])))
        if label == "synthetic":
            return forge_synthetic(rng, card, donor, layout), label, None
        card, edit = forge_composite(rng, card, donor, layout)
        return card, label, _corners(edit)

    def _crop(self, rng: Generator, card: Image, box: Box | None) -> tuple[Image, Box]:
        size = np.array(card.shape[1::-1])
        side = np.array([self._recipe.crop] * 2) if self._recipe.crop else size
        if box is None:
            # Drawn past the edges and pushed back, or the card's rim would be seen less than its middle.
            corner = rng.uniform(-side / 4, size - 3 * side / 4)
        else:
            # On the edit's outline, where a splice shows even if the edit is larger than the crop.
            point = rng.uniform(box[:2], box[2:])
            if (box[2:] - box[:2] > side / 2).all():
                axis = rng.integers(2)
                point[axis] = box[axis + 2 * rng.integers(2)]
            corner = point - side * rng.uniform(0.25, 0.75, 2)
        x, y = corner = np.clip(corner, 0, size - side).astype(int)
        shares = _WHOLE if box is None else (box - np.tile(corner, 2)) / np.tile(side, 2)
        return card[y : y + side[1], x : x + side[0]], np.asarray(shares, np.float32)

    def _layout(self, document_type: str) -> Layout:
        if document_type not in self._layouts:
            peers = self._peers[document_type][:LAYOUT_CARDS]
            self._layouts[document_type] = Layout.learn([self._cards.card(int(peer)) for peer in peers])
        return self._layouts[document_type]


def _corners(box: tuple[int, int, int, int]) -> Box:
    x, y, width, height = box
    return np.array([x, y, x + width, y + height], np.float32)
