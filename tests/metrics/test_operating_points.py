from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from idpad.errors import InputError
from idpad.metrics import PadScores, assess, av_rank, bpcer_at, det_curve, eer
from idpad.metrics.confusion import binary_confusion, confusion
from idpad.metrics.shapes import density, score_axis, thinned

SCORE = st.sampled_from(
    [
        st.integers(0, 3).map(float),
        st.just(0.5),
        st.sampled_from([0.0, 5e-324, 1 - 2**-53, 1.0]),
        st.floats(allow_nan=False),
        st.sampled_from([-np.inf, -1e308, 0.0, 1e308, np.inf]),
    ]
)
CLASSES = SCORE.flatmap(lambda score: st.lists(st.lists(score, min_size=1, max_size=25), min_size=2, max_size=4))
seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def as_scores(classes):
    return PadScores.of(classes[0], {f"species {number}": own for number, own in enumerate(classes[1:])})


def slow_rates(classes, threshold):
    apcer = max(Fraction(sum(score > threshold for score in own), len(own)) for own in classes[1:])
    return apcer, Fraction(sum(score <= threshold for score in classes[0]), len(classes[0]))


def slow_points(classes):
    return [(1, 0)] + [slow_rates(classes, score) for score in sorted({s for own in classes for s in own})]


@seeded
@given(CLASSES, st.sampled_from([2, 3, 10, 20]))
def test_bpcer_at_equals_brute_force_and_its_threshold_gives_it(classes, potential):
    lowest = min(bpcer for apcer, bpcer in slow_points(classes) if apcer <= Fraction(1, potential))
    point = bpcer_at(as_scores(classes), potential)
    apcer, bpcer = slow_rates(classes, point.threshold)
    assert point.value == float(lowest)
    assert apcer <= Fraction(1, potential)
    assert bpcer == lowest


@seeded
@given(CLASSES)
def test_eer_equals_brute_force(classes):
    (a0, b0), (a1, b1) = next(pair for pair in pairwise(slow_points(classes)) if pair[1][1] >= pair[1][0])
    expected = (a0 * b1 - a1 * b0) / (a0 - b0 + b1 - a1)
    point = eer(as_scores(classes))
    assert point.value == pytest.approx(float(expected), abs=1e-12)
    assert slow_rates(classes, point.threshold) in [(a0, b0), (a1, b1)]


@seeded
@given(CLASSES)
def test_det_holds_every_operating_point(classes):
    curve = det_curve(as_scores(classes))
    points = list(zip(curve.apcer, curve.bpcer, strict=True))
    assert points == [tuple(map(float, slow_rates(classes, t))) for t in curve.thresholds]
    assert set(points) >= {tuple(map(float, point)) for point in slow_points(classes)[1:]}


def test_a_score_equal_to_the_threshold_is_an_attack():
    scores = PadScores.of([1, 2], {"print": [1, 2]})
    assert (scores.bpcer(1), scores.apcer(1)) == (0.5, 0.5)
    assert (scores.bpcer(2), scores.apcer(2)) == (1, 0)


def test_constant_scores_are_no_better_than_chance():
    scores = PadScores.of([0.5] * 4, {"print": [0.5] * 30})
    assert (eer(scores).value, bpcer_at(scores, 10).value) == (0.5, 1)


def test_a_small_species_is_not_diluted_by_a_large_one():
    scores = PadScores.of(range(10), {"print": [-1] * 1000, "mask": [6.5] * 5})
    point = bpcer_at(scores, 10)
    assert (point.value, point.species, point.threshold) == (0.7, "mask", 6.75)


def test_av_rank_weighs_three_points():
    scores = PadScores.of(np.arange(100) + 0.5, {"print": np.arange(100)})
    assert av_rank(scores) == pytest.approx(0.2 * 0.89 + 0.3 * 0.94 + 0.5 * 0.98)


def test_a_point_is_resolved_by_subjects_not_frames():
    labels, scores = ["bona_fide"] * 20 + ["print"] * 100, np.arange(120.0)
    assert bpcer_at(PadScores.from_labels(labels, scores), 100).resolved
    in_fives = PadScores.from_labels(labels, scores, np.arange(120) // 5)
    assert [bpcer_at(in_fives, potential).resolved for potential in (20, 50)] == [True, False]


def test_non_responses_count_towards_their_own_rates_alone():
    labels = ["bona_fide"] * 4 + ["print"] * 2 + ["mask"]
    found = assess(labels, [1, 1, -1, np.nan, 1, np.nan, np.nan], 0, milliseconds=[10] * 6 + [80])
    assert (found.bpcer.value, found.apcer, found.acer) == pytest.approx((1 / 3, 1, 2 / 3))
    rates = {label: sample.non_response_rate for label, sample in found.samples.items()}
    assert rates == {"bona_fide": 0.25, "mask": 1, "print": 0.5}
    assert (found.duration.mean, found.duration.median) == (20, 10)


def test_a_perfect_sample_does_not_bound_bpcer_at_zero():
    found = assess(["bona_fide"] * 50 + ["print"] * 50, [1] * 50 + [-1] * 50, 0)
    assert found.intervals["bpcer10"] == pytest.approx((0, 1 - 0.05 ** (1 / 50)))
    assert "bpcer100" not in found.intervals


@pytest.mark.parametrize(("bona_fide", "attacks"), [([], {"print": [1]}), ([1], {}), ([1], {"print": [np.nan]})])
def test_an_undefined_metric_raises(bona_fide, attacks):
    with pytest.raises(InputError, match="undefined"):
        PadScores.of(bona_fide, attacks)


def test_the_score_decides_and_the_prediction_only_names_the_species():
    labels, scores = ["bona_fide", "bona_fide", "print", "print", "display"], [1, 0, 2, -1, np.nan]
    matrix = confusion(labels, scores, 0, ["", "print", "print", "display", ""])
    assert matrix.truths == ["bona_fide", "display", "print"]
    assert matrix.decisions == ["bona_fide", "display", "print", "no_response"]
    assert matrix.counts == [[1, 0, 1, 0], [0, 0, 0, 1], [1, 1, 0, 0]]
    assert binary_confusion(labels, scores, 0).counts == [[1, 1, 0], [1, 1, 1]]


def test_curves_for_plots_keep_their_shape():
    rng = np.random.default_rng(0)
    scores = PadScores.of(rng.normal(size=50_000), {"print": rng.normal(-2, size=50_000)})
    whole = det_curve(scores)
    few = thinned(whole)
    assert len(few.apcer) < 500
    assert np.abs(np.interp(whole.apcer, few.apcer[::-1], few.bpcer[::-1]) - whole.bpcer)[100:-100].max() < 0.02
    axis = score_axis(scores, 0)
    normal = np.exp(-(axis**2) / 2) / np.sqrt(2 * np.pi)
    assert density(scores.bona_fide.scores, axis) == pytest.approx(normal, abs=0.015)
