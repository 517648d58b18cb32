"""The thresholds of a cascade, chosen together.

Stage scores have shape (presentations, stages). A presentation is accepted only if `score > threshold`
at every stage that applies to it; NaN marks a stage that does not.
"""

import heapq
from collections.abc import Sequence

import numpy as np

from .operating_points import between
from .scores import Flags, Floats, Integers

NATURAL_BOUNDARY = 0.0
# How far a threshold stays from a score that is its only neighbour. Exported scores differ by less.
CLEARANCE = 0.01
# The search is exact unless the stages are so poor that it runs this long; it then keeps its best.
MOST_BOXES = 20_000
NEVER = np.iinfo(np.int32).max


def accepted(stage_scores: Floats, thresholds: Floats) -> Flags:
    return np.logical_not((stage_scores <= thresholds).any(axis=1))


def joint_thresholds(
    bona_fide: Floats, attacks: Sequence[Floats], misses: Sequence[int], flattered: Sequence[int] = ()
) -> Floats:
    """Thresholds that reject the fewest bona fide while accepting at most `misses[i]` of `attacks[i]`.

    A `flattered` stage may have been made from these attacks, so their low scores do not lower its threshold.
    """
    if not bona_fide.shape[1]:
        return np.empty(0)
    ranked = [np.sort(column[~np.isnan(column)]) for column in bona_fide.T]
    costs = _costs(bona_fide, ranked)
    levels = _cheapest_levels(costs, [_costs(species, ranked) for species in attacks], misses)
    kept = bona_fide[(costs > levels[:, None]).all(axis=0)]
    return _centred(kept, np.concatenate([bona_fide[:0], *attacks]), flattered)


def _costs(stage_scores: Floats, ranked: list[Floats]) -> Integers:
    """The bona fide that a stage rejects in rejecting each presentation. Shape (stages, presentations)."""
    counts = [np.searchsorted(own, column, "right") for own, column in zip(ranked, stage_scores.T, strict=True)]
    return np.where(np.isnan(stage_scores.T), NEVER, counts).astype(np.int32)


def _cheapest_levels(bona_fide: Integers, attacks: list[Integers], misses: Sequence[int]) -> Integers:
    """Branch and bound over the levels of all stages but the last, whose level follows from theirs.

    A stage at level n rejects what costs it n or less. Within a box of levels nothing can beat the low
    corner's rejections together with the last stage's level at the high corner.
    """
    open_species = []
    for costs, allowed in zip(attacks, misses, strict=True):
        cheapest = costs.min(axis=0)
        beyond_reach = int((cheapest == NEVER).sum())
        open_species.append((costs[:, (cheapest > 0) & (cheapest < NEVER)], max(allowed - beyond_reach, 0)))
    every = np.concatenate([np.zeros((len(bona_fide), 1), np.int32), *(c for c, _ in open_species)], axis=1)
    steps = [np.unique(costs[costs < NEVER]) for costs in every[:-1]]

    def levels(corner: tuple[int, ...]) -> list[int]:
        return [int(own[index]) for own, index in zip(steps, corner, strict=True)]

    def last_level(corner: tuple[int, ...]) -> int:
        needed, others = 0, levels(corner)
        for costs, allowed in open_species:
            left = costs[-1][_passing(costs, others)]
            if len(left) > allowed:
                needed = max(needed, int(np.partition(left, -allowed - 1)[-allowed - 1]))
        return needed

    def rejections(corner: tuple[int, ...], last: int) -> int:
        return bona_fide.shape[1] - int(np.count_nonzero(_passing(bona_fide, [*levels(corner), last])))

    top = tuple(len(own) - 1 for own in steps)
    best = (rejections(top, last := last_level(top)), top, last)
    boxes = [(0, (0,) * len(top), top, last)]
    for _ in range(MOST_BOXES):
        if not boxes or boxes[0][0] >= best[0]:
            break
        _, low, high, last = heapq.heappop(boxes)
        if low == high:
            continue
        axis = int(np.argmax(np.subtract(levels(high), levels(low))))
        middle = (low[axis] + high[axis]) // 2
        upper_half, lower_half = _moved(low, axis, middle + 1), _moved(high, axis, middle)
        heapq.heappush(boxes, (rejections(upper_half, last), upper_half, high, last))
        if (last := last_level(lower_half)) < NEVER:
            best = min(best, (rejections(lower_half, last), lower_half, last))
            heapq.heappush(boxes, (rejections(low, last), low, lower_half, last))
    return np.array([*levels(best[1]), best[2]])


def _passing(costs: Integers, levels: list[int]) -> Flags:
    passing = np.ones(costs.shape[1], bool)
    for own, level in zip(costs, levels, strict=False):
        passing &= own > level
    return passing


def _moved(corner: tuple[int, ...], axis: int, index: int) -> tuple[int, ...]:
    return (*corner[:axis], index, *corner[axis + 1 :])


def _centred(kept: Floats, attacks: Floats, flattered: Sequence[int]) -> Floats:
    """Thresholds that accept all of `kept`, and reject every attack that can be rejected for nothing."""
    ceilings = np.fmin.reduce(kept, axis=0, initial=np.inf)
    catches = attacks < ceilings
    # An attack is the job of the stage that sees it most plainly. Otherwise a print that the border stage
    # happens to score a little low would push that stage's threshold up against the bona fide.
    spreads = [np.nanstd(column) if np.isfinite(column).any() else 0.0 for column in kept.T]
    margins = np.where(catches, (ceilings - attacks) / np.maximum(spreads, CLEARANCE), -np.inf)
    catcher, alone = margins.argmax(axis=1), catches.sum(axis=1) == 1
    thresholds = []
    for stage, ceiling in enumerate(ceilings):
        own = catches[:, stage] & (catcher == stage)
        floor = float(attacks[own, stage].max(initial=-np.inf))
        threshold = between(floor, float(ceiling)) if np.isfinite(ceiling) else floor + CLEARANCE
        if stage in flattered or not (own & alone).any() or np.isinf(ceiling):
            # Even if nothing here needs this stage, it may guard a species that is too new to be in the sample.
            threshold = max(threshold, min(NATURAL_BOUNDARY, ceiling - CLEARANCE))
        thresholds.append(threshold)
    return np.array(thresholds)
