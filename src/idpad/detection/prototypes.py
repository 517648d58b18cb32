"""A document type's prototypes, as what tells its bona fide prototype from each species'.

Nearest-prototype classification is linear, whatever the distance. So each species comes down to a direction in
the embedding, and to the point along it at which a card stops being bona fide.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..vocabulary import BONA_FIDE, Distance

Vectors = NDArray[np.float32]

FOLDS = 5
SHRINKAGE = 0.05
"""The share of the covariance that is replaced by an even one, since it has more numbers than there are images."""
BORROWED = 0.5
"""The share of a type's covariance, and of each species' shift, that comes from all types together."""
CLEARANCE = 2.0
"""Deviations between the furthest bona fide card and a boundary that no attack can help to place."""


@dataclass(frozen=True)
class Support:
    rows: pd.DataFrame
    """With `document_type`, `label` and `group`."""
    vectors: Vectors
    distance: Distance

    def contrast(self, document_type: str, species: list[str], cautious: list[str]) -> tuple[Vectors, Vectors]:
        """Directions and offsets: the evidence for the species is `directions @ embedding - offsets`.

        It counts deviations among captures of one class. A prototype lies nearer to the people that it was made
        from than to anyone else, so each boundary is put between people who were left out of it, as many of its own
        deviations from each class. That of a `cautious` species also clears all of their bona fide cards.
        """
        rows = self.rows
        # With its one person left out, a type would have no prototype to measure against. So it takes everyone's.
        people = rows.loc[(rows["document_type"] == document_type) & (rows["label"] == BONA_FIDE), "group"].nunique()
        home = document_type if people > 1 else None
        own = self._of(home)
        fold = rows.groupby("document_type")["group"].transform(lambda groups: pd.factorize(groups)[0] % FOLDS)
        left_out = np.full((len(rows), len(species)), np.nan)
        for _, positions in rows[own].groupby(fold[own].to_numpy()).indices.items():
            out = rows["group"].isin(rows["group"][own].iloc[positions]).to_numpy()
            rest = Support(rows[~out], self.vectors[~out], self.distance)
            if (rest.rows["label"] == BONA_FIDE).any():
                centre, directions = rest._directions(home, species)
                left_out[out] = (self.vectors[out] - centre) @ directions.T
        scores = pd.DataFrame(left_out[own], rows["label"][own], species)
        genuine = scores.loc[[BONA_FIDE]]
        attacks = pd.DataFrame({name: scores[name].where(scores.index == name) for name in species})
        furthest = genuine.max().fillna(0)
        # A few attacks may be alike by chance, which must not move the boundary their way.
        way = (genuine.std() / (genuine.std() + attacks.std())).fillna(0.5).clip(0.25, 0.5)
        boundaries = (genuine.mean() + way * (attacks.mean() - genuine.mean())).fillna(furthest + CLEARANCE)
        boundaries[cautious] = np.maximum(boundaries, furthest)[cautious]
        centre, directions = self._directions(home, species)
        # Strangers stray further than a small support does, and all types share one threshold.
        unit = np.fmax(1, genuine.std().to_numpy())
        offsets = directions @ centre + boundaries.to_numpy()
        return (directions / unit[:, None]).astype(np.float32), (offsets / unit).astype(np.float32)

    def _of(self, document_type: str | None) -> NDArray[np.bool_]:
        """The type's rows or, if it has no bona fide of its own, all."""
        own = (self.rows["document_type"] == document_type).to_numpy()
        return own if (self.rows["label"][own] == BONA_FIDE).any() else np.ones_like(own)

    def _directions(
        self, document_type: str | None, species: list[str]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The bona fide prototype, and a direction for each species. That of one without images is NaN."""
        whitened, own = self.distance == "mahalanobis", self._of(document_type)
        borrowed, shrinkage = (BORROWED, SHRINKAGE) if whitened else (0.0, 1.0)
        classes = pd.MultiIndex.from_frame(self.rows[["document_type", "label"]])
        means = pd.DataFrame(self.vectors, classes, dtype=float).groupby(level=[0, 1]).mean()
        residuals = self.vectors - means.loc[classes].to_numpy()
        if self.distance == "cosine":
            means = means.div(np.linalg.norm(means, axis=1), axis=0)

        bona_fide = means.xs(BONA_FIDE, level=1)
        centres = bona_fide.reindex(means.index.get_level_values(0)).fillna(bona_fide.mean())
        shifts = means - centres.to_numpy()
        anywhere = shifts.groupby(level=1).mean().reindex(species)
        here = shifts.reindex([(document_type, name) for name in species]).set_axis(species).fillna(anywhere)
        shift = ((1 - borrowed) * here + borrowed * anywhere).to_numpy()

        # Light, focus and the portrait move an embedding further than a good copy does, but along few axes.
        # Any distance borrows this, for its unit: a type of one image has no spread of its own.
        spread = (1 - BORROWED) * _covariance(residuals[own]) + BORROWED * _covariance(residuals)
        even = max(np.trace(spread) / len(spread), 1e-9) * np.eye(len(spread))
        directions = shift @ np.linalg.inv((1 - shrinkage) * spread + shrinkage * even)
        lengths = np.sqrt((directions * shift).sum(axis=1, keepdims=True)).clip(min=1e-9)
        centre = bona_fide.loc[document_type] if document_type in bona_fide.index else bona_fide.mean()
        return centre.to_numpy(), directions / lengths


def _covariance(residuals: NDArray[np.float64]) -> NDArray[np.float64]:
    return residuals.T @ residuals / len(residuals)
