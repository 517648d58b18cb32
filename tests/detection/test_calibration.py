from itertools import product

import numpy as np
import pandas as pd
import pytest
from gate.scenes import rules

from idpad.detection.calibration import Thresholds, calibrate, table_lines
from idpad.metrics.cascade import accepted, joint_thresholds


def validation(stages, **classes):
    parts = [pd.DataFrame(scores, columns=stages).assign(label=label) for label, scores in classes.items()]
    table = pd.concat(parts, ignore_index=True)
    return table.assign(subject=table.index.astype(str))


def normal(subjects, separation, **more):
    rng = np.random.default_rng(0)
    classes = {"bona_fide": rng.normal(separation, size=subjects), "print": rng.normal(size=subjects)}
    return validation(["source"], **classes, **more)


@pytest.mark.parametrize("seed", range(60))
def test_no_choice_of_thresholds_rejects_fewer_bona_fide(seed):
    rng, stages = np.random.default_rng(seed), 1 + seed % 3
    bona_fide, *attacks = (rng.normal(mean, 2, (14, stages)).round() for mean in (2, *rng.normal(size=(2, stages))))
    for scores in (bona_fide, *attacks):
        scores[:, 1:][rng.random((14, stages - 1)) < 0.2] = np.nan
    misses = rng.integers(4, size=2)

    def rejections(thresholds):
        met = all(accepted(own, thresholds).sum() <= most for own, most in zip(attacks, misses, strict=True))
        return (~accepted(bona_fide, thresholds)).sum() if met else np.inf

    grid = [[-np.inf, *np.unique(column[~np.isnan(column)])] for column in np.concatenate(attacks).T]
    chosen = joint_thresholds(bona_fide, attacks, misses)
    assert rejections(chosen) == min(rejections(np.array(choice)) for choice in product(*grid))
    assert np.isfinite(chosen).all()


def test_each_threshold_takes_the_middle_of_its_own_gap():
    table = validation(
        ["border", "source"], bona_fide=[[4, 6], [5, 7]], composite=[[-2, 7], [-3, 6]], print=[[3.9, -4], [5, -5]]
    )
    assert calibrate(table, {}, 0.01, rules()).stages == {"border": 1, "source": 1}


@pytest.mark.parametrize(("lowest", "threshold"), [(3, 0), (-2, -2.01)])
def test_a_stage_with_nothing_to_catch_stays_near_its_boundary(lowest, threshold):
    table = validation(["source", "prototypes"], bona_fide=[[4, lowest], [5, 9]], print=[[-4, 9], [-5, -90]])
    assert calibrate(table, {}, 0.01, rules()).stages == {"source": 0, "prototypes": threshold}


def test_attacks_that_made_a_prototype_do_not_lower_its_threshold():
    table = validation(["source", "prototypes"], bona_fide=[[4, 1], [5, 2]], recovered=[[6, -9], [7, -11]])
    assert calibrate(table, {}, 0.01, rules()).stages["prototypes"] == 0


def test_thresholds_set_together_beat_the_papers_set_alone():
    rng = np.random.default_rng(0)
    means = {"bona_fide": (3, 3), "composite": (0, 2), "print": (2, 0)}
    table = validation(["border", "source"], **{k: rng.normal(v, size=(2000, 2)) for k, v in means.items()})
    thresholds = calibrate(table, {}, 0.01, rules(required_species=[]))
    *_, alone, together = thresholds.table
    assert (alone.name, together.stages) == ("BPCER100 alone", thresholds.stages)
    assert (table.source[table.label == "print"] > alone.stages["source"]).mean() == 0.01
    assert together.apcer == 0.01
    assert together.bpcer < alone.bpcer - 0.03
    assert table_lines(thresholds)[-1].split()[-2:] == ["1.00%", f"{together.bpcer:.2%}"]


@pytest.mark.parametrize(("test_subjects", "target"), [(10_000, 0.01), (1000, 0.007), (300, 0.001), (20, 0.01)])
def test_the_target_is_lowered_where_that_lets_the_bound_pass(test_subjects, target):
    assert calibrate(normal(3000, 6), {"print": test_subjects}, 0.01, rules()).target_apcer == pytest.approx(
        target, abs=0.0011
    )


def test_the_target_is_not_lowered_so_far_that_bpcer_fails_instead():
    easy, hard = (calibrate(normal(600, separation), {"print": 600}, 0.01, rules()) for separation in (7, 4.6))
    assert easy.target_apcer < hard.target_apcer < 0.01


@pytest.mark.parametrize(("mask", "unmet"), [([2.0, 2.5], []), ([2.0, 7.0], ["mask"])])
def test_a_handful_of_a_new_species_is_caught_unless_that_would_fail_bpcer(mask, unmet):
    thresholds = calibrate(normal(600, 6, mask=mask), {"print": 600, "mask": 2}, 0.01, rules())
    assert thresholds.unmet == unmet
    assert thresholds.stages["source"] > 2
    assert thresholds.table[-1].bpcer < 0.02


@pytest.mark.parametrize(
    ("classes", "threshold"),
    [({"print": []}, 0), ({"bona_fide": [2, 3]}, 0), ({"print": [-9]}, 0), ({"print": [4, np.nan]}, 4.01)],
)
def test_too_little_validation_gives_cautious_thresholds(classes, threshold):
    thresholds = calibrate(validation(["source"], **classes), {}, 0.01, rules())
    assert thresholds.stages == {"source": threshold}
    assert Thresholds.model_validate_json(thresholds.model_dump_json()) == thresholds
    assert "lacks" in table_lines(thresholds)[0]


def test_a_model_without_stages_has_no_thresholds():
    table = pd.DataFrame({"label": ["bona_fide", "print"], "subject": ["a", "b"]})
    assert calibrate(table, {}, 0.01, rules()).stages == {}
