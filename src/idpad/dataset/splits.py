"""Subject-disjoint splits that never move.

A group (a subject or, without one, a cluster of near-duplicates) gets its split once. An image follows its
group, unless it is linked to a person who has been used in an earlier split: then it is set aside.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .catalog import SET_ASIDE, TEST, TRAIN, VALIDATION

SHARES = {TRAIN: 0.6, VALIDATION: 0.2, TEST: 0.2}
ORDER = list(SHARES)
RANK = {split: rank for rank, split in enumerate(ORDER)}
NEVER = len(ORDER)
# Donors drawn at random chain most subjects into one. A chain longer than this share of the new groups is
# cut, at the price of setting aside the composites that bridge its parts.
MAX_CHAIN_SHARE = 0.1
# A delivery of up to this many recovered subjects of a species all trains, since half of it could prove nothing.
# Deliveries alternate again once training is twice this many ahead, so that a daily trickle is still tested on.
FEW_SUBJECTS = 10
NAMELESS_DIGITS = 24
"""A person without a subject id is named by this many digits of an image's hash."""


@dataclass(frozen=True)
class SplitAssignment:
    group: pd.Series
    split: pd.Series
    new_splits: dict[str, str]
    """The groups and donors that were given a split by this call."""


def assign_splits(
    images: pd.DataFrame, near_duplicates: NDArray[np.int64], splits: Mapping[str, str], uses: Mapping[str, str]
) -> SplitAssignment:
    """Give each image a split.

    `images` is indexed by image and has `label`, `subject`, `donor`, `origin`, `pinned`, `support` and `anonymous`
    (true if it may only train or be a recovered attack). `near_duplicates` holds pairs of positions,
    `splits` the splits given so far, and `uses` the earliest split that each image has been used in.
    """
    groups = _groups(images, near_duplicates, splits)
    # People are numbered in order of image hash, which is arbitrary, yet the same in every workspace.
    count, by_hash = len(images), images.index.argsort()
    in_turn = np.column_stack([by_hash, by_hash + count]).ravel()
    person = np.empty(2 * count, np.intp)
    person[in_turn], names = (
        pd.concat([groups, images["donor"].mask(images["donor"] == "", groups)]).take(in_turn).factorize()
    )
    group, donor = person[:count], person[count:]
    rank, used = _ranks(names, splits), _ranks(images.index, uses)
    is_new = rank == NEVER
    images = images.assign(group=group, donor=donor, used=used, recovered=images["origin"] == "attacker")
    rank = _assign_new_groups(images, near_duplicates, rank)

    # A new composite that bridges two splits is dropped, which costs one image and not a person.
    bridges = (rank[donor] != rank[group]) & (used == NEVER)
    served = np.where(bridges, NEVER, np.minimum(rank[group], used))
    earliest = served.copy()
    for one, other in (near_duplicates.T, near_duplicates.T[::-1]):
        np.minimum.at(earliest, one, np.where(bridges[one], NEVER, served[other]))
    exposure = np.full(len(names), NEVER)
    np.minimum.at(exposure, person, np.tile(earliest, 2))
    is_aside = bridges | (np.minimum(exposure[group], exposure[donor]) < rank[group])
    split = pd.Index([*ORDER, SET_ASIDE]).take(np.where(is_aside, NEVER, rank[group]))
    # An anonymous group trains because it has no subject, and may yet be given one before it has been trained on.
    is_new[group[images["anonymous"] & ~images["recovered"]]] = False
    settled = dict(zip(names[is_new].tolist(), np.array(ORDER)[rank[is_new]].tolist(), strict=True))
    return SplitAssignment(groups, pd.Series(split, images.index), settled)


def _ranks(names: pd.Index, splits: Mapping[str, str]) -> NDArray[np.int64]:
    """The rank of each name's split, or NEVER."""
    return np.array([RANK.get(splits.get(name, ""), NEVER) for name in names.tolist()], np.int64)


def _groups(images: pd.DataFrame, near_duplicates: NDArray[np.int64], splits: Mapping[str, str]) -> pd.Series:
    nameless = (images["subject"] == "").to_numpy()
    own = images["subject"].mask(nameless, images.index.to_series().str[:NAMELESS_DIGITS])
    clustered = nx.Graph(near_duplicates[nameless[near_duplicates].all(axis=1)].tolist())
    names = dict(zip(clustered, own.iloc[list(clustered)].tolist(), strict=True))
    named_after = np.arange(len(images))
    for cluster in nx.connected_components(clustered):
        # Named after a member that has a split already, the earliest if there are several.
        named_after[list(cluster)] = min(
            cluster, key=lambda member: (RANK.get(splits.get(names[member], ""), NEVER), names[member])
        )
    return own.take(named_after).set_axis(images.index)


def _assign_new_groups(
    images: pd.DataFrame, near_duplicates: NDArray[np.int64], earlier: NDArray[np.int64]
) -> NDArray[np.int64]:
    """The rank of every person's split. In `earlier` it is NEVER for the new people, and `images` has their numbers."""
    is_new, group = earlier == NEVER, images["group"].to_numpy()
    edges = np.concatenate([group[near_duplicates], images[["group", "donor"]].to_numpy()])
    edges = edges[is_new[edges].any(axis=1) & (edges[:, 0] != edges[:, 1])]
    links = nx.Graph(edges.tolist())
    # A new person takes the earliest split in which one of their images was used, or a linked person is.
    known = np.full(len(earlier), NEVER)
    np.minimum.at(known, group, images["used"].to_numpy())
    for one, other in (edges.T, edges.T[::-1]):
        np.minimum.at(known, one, earlier[other])
    balancer = _SplitBalancer(images, earlier)
    # Anonymous groups are new every night. Those that are linked to nobody need no choice.
    rank = np.where(is_new, np.where(known == NEVER, RANK[TRAIN], known), earlier)
    to_choose = np.union1d(edges[is_new[edges]], balancer.new_counted).tolist()
    links.add_nodes_from(to_choose)
    waiting, longest = set(to_choose), max(4, int(MAX_CHAIN_SHARE * is_new.sum()))
    for first in to_choose:
        if first in waiting:
            chain = _take_chain(first, links, waiting, longest)
            split = ORDER[least] if (least := known[chain].min()) < NEVER else balancer.choose(chain)
            balancer.count(chain, split)
            rank[chain] = RANK[split]
    return rank


def _take_chain(first: int, links: nx.Graph, waiting: set[int], longest: int) -> list[int]:
    chain = [first]
    waiting.remove(first)
    for name in chain:
        for other in links[name]:
            if other in waiting and len(chain) < longest:
                waiting.remove(other)
                chain.append(other)
    return chain


class _SplitBalancer:
    """Assigns groups so that each label's subjects, however few, come as near to 60/20/20 as they can."""

    def __init__(self, images: pd.DataFrame, ranks: NDArray[np.int64]) -> None:
        """`ranks` holds each person's split so far, or NEVER."""
        group, recovered = images["group"].to_numpy(), images["recovered"].to_numpy()
        images = images[["group", "label", "recovered", "anonymous"]].assign(
            rank=ranks[group], support=np.isin(group, group[images["support"] | images["pinned"]])
        )
        is_counted = np.isin(group, group[~images["anonymous"] | recovered]) & ~images["support"]
        kinds = images.loc[is_counted, ["group", "label", "recovered", "rank"]].drop_duplicates()
        self._kinds: dict[int, list[tuple[str, bool]]] = defaultdict(list)
        for person, label, is_recovered, _ in kinds[kinds["rank"] == NEVER].to_numpy(object):
            self._kinds[person].append((label, is_recovered))
        self.new_counted = np.array(list(self._kinds), np.intp)
        """The new people who count towards the shares."""
        new = images[images["rank"] == NEVER]
        self._support = set(new.loc[new["support"], "group"])
        new = new[new["recovered"]]
        self._recovered = set(new["group"]) - self._support
        self._few = set(new.loc[new.groupby("label")["group"].transform("nunique") <= FEW_SUBJECTS, "group"])
        self._assigned: dict[tuple[str, bool], Counter[str]] = defaultdict(Counter)
        counts = kinds[kinds["rank"] < NEVER].value_counts(["label", "recovered", "rank"]).reset_index()
        for label, is_recovered, rank, people in counts.to_numpy(object):
            self._assigned[label, is_recovered][ORDER[rank]] = people
        self._earlier = {stratum: assigned.copy() for stratum, assigned in self._assigned.items()}

    def choose(self, chain: list[int]) -> str:
        strata = [self._assigned[stratum] for stratum in self._strata(chain)]
        if not strata or self._support.intersection(chain):
            return TRAIN
        if self._recovered.intersection(chain):
            # Recovered attacks are too few for the usual shares, so they alternate between training and test.
            kind = min((kind for kind in self._strata(chain) if kind[1]), key=lambda own: self._assigned[own].total())
            if self._few.intersection(chain):
                assigned, lead = self._assigned[kind], 2 * FEW_SUBJECTS
            else:
                assigned, lead = self._assigned[kind] - self._earlier.get(kind, Counter()), 0
            return TRAIN if assigned[TRAIN] <= assigned[TEST] + lead else TEST

        def shortfall(split: str) -> float:
            return sum(SHARES[split] - assigned[split] / (assigned.total() + 1) for assigned in strata)

        return max(ORDER, key=lambda split: round(shortfall(split), 9))

    def count(self, chain: Iterable[int], split: str) -> None:
        for stratum in self._strata(chain):
            self._assigned[stratum][split] += 1

    def _strata(self, chain: Iterable[int]) -> list[tuple[str, bool]]:
        return [kind for person in chain for kind in self._kinds.get(person, ())]
