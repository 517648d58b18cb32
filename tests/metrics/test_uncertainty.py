from itertools import product

import numpy as np
import pytest
from scipy.stats import binomtest, ks_2samp
from sklearn.metrics import roc_auc_score

from idpad.metrics import PadScores, bpcer_at, eer, error_rate, resampled_points
from idpad.metrics.bounds import errors_allowed, trials_needed
from idpad.metrics.paired import holm, sign_flip_p_value
from idpad.metrics.point_bounds import bpcer_at_upper_bound, eer_upper_bound
from idpad.metrics.separation import auc_with_lower_bound


@pytest.mark.parametrize("errors", [0, 1, 7, 50])
def test_independent_trials_get_clopper_pearson_bounds(errors):
    rate, exact = error_rate(np.arange(50) < errors), binomtest(errors, 50).proportion_ci(0.9)
    assert (rate.lower, rate.upper) == pytest.approx((exact.low, exact.high))


def test_without_errors_more_frames_add_nothing():
    rate = error_rate(np.zeros(1000), np.arange(1000) ** 2 // 10_000)
    assert (rate.subjects, rate.effective_size) == (100, 100)
    assert rate.upper == pytest.approx(1 - 0.05 ** (1 / 100))


def test_frames_that_fail_together_count_once_and_scattered_ones_count_for_more():
    subjects, frame = np.arange(2000) // 10, np.arange(2000)
    assert error_rate(subjects < 10, subjects).upper == pytest.approx(error_rate(np.arange(200) < 10).upper)
    assert 600 < error_rate(frame % 20 == 0, subjects).effective_size < 2000


def test_a_further_error_never_lowers_the_bound():
    subjects = np.arange(1000) % 100
    bounds = [error_rate(np.arange(1000) < errors, subjects).upper for errors in range(200)]
    assert np.all(np.diff(bounds) > 0)


def test_one_subject_with_many_easy_frames_cannot_buy_a_low_bound():
    subjects = np.r_[np.arange(150), np.full(5000, 150)]
    rate = error_rate(subjects < 10, subjects)
    assert (rate.value, rate.mean_of_subjects) == pytest.approx((10 / 5150, 10 / 151))
    assert rate.upper == pytest.approx(error_rate(np.arange(151) < 10).upper)


def test_sample_sizes_for_a_limit_of_two_percent():
    assert (trials_needed(0.02, 0.95), trials_needed(0.02, 0.95, errors=1)) == (149, 236)
    assert [errors_allowed(n, 0.02, 0.95) for n in (0, 148, 149, 236, 3000)] == [-1, -1, 0, 1, 47]


@pytest.mark.parametrize("frames", [1, 4])
def test_resampling_has_the_distribution_of_the_plain_bootstrap(frames):
    rng = np.random.default_rng(0)
    classes = {
        label: (rng.normal(mean, size=(count, 1)) + rng.normal(0, 0.3, (count, frames))).round(1)
        for label, mean, count in [("bona_fide", 2, 60), ("print", 0, 40), ("display", 0.3, 25)]
    }
    labels = np.concatenate([[label] * own.size for label, own in classes.items()])
    values = np.concatenate([own.ravel() for own in classes.values()])
    fast = resampled_points(PadScores.from_labels(labels, values, np.arange(len(values)) // frames), [10], 4000)
    plain = []
    for _ in range(1000):
        drawn = {label: rng.choice(own, len(own)).ravel() for label, own in classes.items()}
        scores = PadScores.of(drawn.pop("bona_fide"), drawn)
        plain.append((eer(scores).value, bpcer_at(scores, 10).value))
    for name, expected in zip(("eer", "bpcer10"), np.transpose(plain), strict=True):
        assert ks_2samp(fast[name].round(9), expected.round(9), method="asymp").pvalue > 0.01


def test_bounds_on_operating_points_cover_the_truth():
    rng = np.random.default_rng(0)
    samples = [PadScores.of(rng.normal(3, size=150), {"print": rng.normal(size=150)}) for _ in range(40)]
    eers = np.array([eer_upper_bound(scores) for scores in samples])
    bpcers = np.array([bpcer_at_upper_bound(scores, 10) for scores in samples])
    assert np.mean(eers < 0.0668) <= 0.05 < eers.mean() < 0.14
    assert np.mean(bpcers < 0.0429) <= 0.05 < bpcers.mean() < 0.2
    assert bpcer_at_upper_bound(samples[0], 100) == 1


def test_the_paired_test_equals_trying_every_sign():
    excess = np.array([3, 1, 1, 0, -1, 2, -3, 5, 1])
    totals = np.array(list(product([1, -1], repeat=len(excess)))) @ excess
    assert sign_flip_p_value(excess) == pytest.approx(np.mean(totals >= excess.sum()))
    assert sign_flip_p_value([1] * 60 + [-1] * 40) == pytest.approx(binomtest(60, 100, alternative="greater").pvalue)
    assert sign_flip_p_value([]) == 1


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_auc_counts_ties_half_and_repeated_frames_once():
    rng = np.random.default_rng(0)
    positive = np.arange(200) < 80
    values = rng.normal(positive).round()
    auc, lower = auc_with_lower_bound(values, positive, np.arange(200))
    assert auc == pytest.approx(roc_auc_score(positive, values))
    assert 0.04 < auc - lower < 0.07
    tenfold = (np.repeat(array, 10) for array in (values, positive, np.arange(200)))
    assert auc_with_lower_bound(*tenfold) == pytest.approx((auc, lower))
