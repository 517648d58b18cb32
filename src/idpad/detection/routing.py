"""Which document types get prototypes, for which species, and the prototypes themselves."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..serving.design import Route
from ..serving.prototypes import Distance, logits_of
from ..vocabulary import BONA_FIDE, UNKNOWN_TYPE

Vectors = NDArray[np.float32]

# Prototypes stand in for the source stage only on the word of this many people, of each class.
MIN_SUPPORT_SUBJECTS = 3


@dataclass(frozen=True)
class Roles:
    """What the prototypes are asked to do."""

    new_species: list[str]
    """Too new for a stage to train on. They are covered on every type."""
    stand_ins: dict[str, list[str]]
    """For each type that the source stage has too little of, its species with evidence on that type."""


def assign_roles(
    subjects: pd.Series, learnt: Mapping[str, list[str]], source_subjects: pd.Series, min_type_subjects: int
) -> Roles:
    """`subjects` counts the training split's people by (document_type, label), and `source_subjects` the
    bona fide people of each type that the source stage trained on."""
    labels = set(subjects.index.get_level_values("label"))
    if BONA_FIDE not in labels:
        return Roles([], {})
    new_species = sorted(labels - {BONA_FIDE} - {name for species in learnt.values() for name in species})
    supported = subjects[subjects >= MIN_SUPPORT_SUBJECTS].index
    stand_ins = {
        document_type: species
        for document_type, label in supported
        if label == BONA_FIDE
        and document_type not in ("", UNKNOWN_TYPE)
        and source_subjects.get(document_type, 0) < min_type_subjects
        and (species := [name for name in learnt.get("source", []) if (document_type, name) in supported])
    }
    return Roles(new_species, stand_ins)


def build_routes(
    support: pd.DataFrame, embed: Callable[[pd.Index], Vectors], roles: Roles, distance: Distance
) -> dict[str, tuple[Route, Vectors]]:
    """A route and its prototypes for each type that needs one. `support` has `document_type` and `label`."""
    everywhere = support["label"].isin([BONA_FIDE, *roles.new_species]) & bool(roles.new_species)
    support = support[everywhere | support["document_type"].isin(roles.stand_ins)]
    if support.empty:
        return {}
    vectors = pd.DataFrame(embed(support.index), pd.MultiIndex.from_frame(support[["document_type", "label"]]))
    means = vectors.groupby(level=[0, 1]).mean()
    bona_fide = means.xs(BONA_FIDE, level=1)

    def shift(species: str) -> Vectors:
        """What the species does to a card's embedding, for the types on which it has not been seen."""
        own = means.xs(species, level=1)
        return (own - bona_fide.reindex(own.index).fillna(bona_fide.mean())).mean().to_numpy()

    routes = {}
    for name in sorted({UNKNOWN_TYPE, *support["document_type"]} - {""}):
        stand_in = roles.stand_ins.get(name, [])
        if species := stand_in + roles.new_species:
            centre = (bona_fide.loc[name] if name in bona_fide.index else bona_fide.mean()).to_numpy()
            rows = [means.loc[name, each] if (name, each) in means.index else centre + shift(each) for each in species]
            prototypes = np.stack([centre, *rows]).astype(np.float32)
            genuine = vectors.xs(BONA_FIDE, level=1)
            logits = logits_of(
                (genuine.loc[[name]] if name in bona_fide.index else genuine).to_numpy(), prototypes, distance
            )
            # One or two samples make a rough prototype, which may not turn away known bona fide cards.
            offsets = np.where(np.isin(species, stand_in), 0, (logits[:, 1:] - logits[:, :1]).max(0).clip(min=0))
            routes[name] = (
                Route(species=species, offsets=offsets.tolist(), stands_in_for=stand_in),
                prototypes,
            )
    return routes
