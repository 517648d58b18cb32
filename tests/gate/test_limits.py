from dataclasses import replace

import pytest
from gate.scenes import evidence, found, images, rules

from idpad.gate.decision import decide

BONA_FIDE = images("bona_fide", 300)


def first(*parts):
    return evidence(*parts, champion=False)


@pytest.mark.parametrize(
    ("attacks", "outcome", "words"),
    [
        ({"subjects": 149}, "passed", "within the limit of 2%"),
        ({"subjects": 148}, "insufficient_evidence", "1 more print test subject,"),
        ({"subjects": 20, "frames": 50}, "insufficient_evidence", "129 more print test subjects"),
        ({"subjects": 300, "wrong": 3}, "insufficient_evidence", "at this rate"),
        ({"subjects": 300, "wrong": 7}, "failed", "2.33% (7 of 300 images"),
        ({"subjects": 30, "wrong": 1}, "insufficient_evidence", "119 more print test subjects"),
        ({"subjects": 30, "wrong": 9}, "failed", "119 more print test subjects"),
        ({"subjects": 9, "wrong": 9}, "insufficient_evidence", "140 more print test subjects"),
        ({"subjects": 900, "wrong": 9, "subject": [*map(str, range(200))] + ["x"] * 700}, "failed", "is 4.48%"),
        ({"subjects": 300, "silent": 200}, "insufficient_evidence", "Left out: 200 non-responses"),
        ({"subjects": 300, "subject": ""}, "insufficient_evidence", "300 images without a subject"),
    ],
)
def test_the_limit_applies_to_the_bound(attacks, outcome, words):
    check = found("apcer.print", first(BONA_FIDE, images("print", **attacks)))
    assert check.outcome == outcome
    assert words in check.detail


def test_the_subjects_asked_for_are_enough():
    detail = found("apcer.print", first(BONA_FIDE, images("print", 300, wrong=3))).detail
    total = 300 + int(detail.split("takes ")[1].split()[0])
    assert found("apcer.print", first(BONA_FIDE, images("print", total, wrong=total // 100))).passed


def test_a_required_species_that_is_absent_says_what_is_lacking():
    decision = decide(first(BONA_FIDE, images("print", 300)), rules(required_species=["print", "plastic"]))
    assert decision.verdict == "insufficient_evidence"
    assert "149 more plastic test subjects" in decision.reasons[0]
    assert "No stage has learnt plastic" in decision.reasons[0]


@pytest.mark.parametrize(
    ("mask", "verdict"),
    [
        ({"subjects": 235, "wrong": 50}, "promoted"),
        ({"subjects": 236, "wrong": 50}, "rejected"),
        ({"subjects": 236, "silent": 230}, "insufficient_evidence"),
    ],
)
def test_another_species_is_required_once_its_bound_is_within_reach(mask, verdict):
    assert decide(first(BONA_FIDE, images("print", 300), images("mask", **mask)), rules()).verdict == verdict


def test_some_species_must_be_bounded():
    decision = decide(first(BONA_FIDE, images("print", 100)), rules(required_species=[]))
    assert decision.verdict == "insufficient_evidence"
    assert "needs at least 49 more" in decision.reasons[0]
    assert decide(first(BONA_FIDE, images("print", 149)), rules(required_species=[])).verdict == "promoted"


@pytest.mark.parametrize(("faults", "name"), [({"wrong": 30}, "bpcer"), ({"silent": 30}, "non_response")])
def test_bona_fide_can_be_neither_rejected_nor_ignored(faults, name):
    decision = decide(first(images("bona_fide", 300, **faults), images("print", 300)), rules())
    assert (decision.verdict, [check.name for check in decision.objections]) == ("rejected", [name])


@pytest.mark.parametrize(
    ("limits", "name", "outcomes"),
    [
        ({"max_eer": 0.03}, "eer", ["passed", "failed"]),
        ({"max_bpcer_at": {20: 0.03}}, "bpcer20", ["passed", "failed"]),
        ({"max_bpcer_at": {100: 0.03}}, "bpcer100", ["insufficient_evidence"] * 2),
    ],
)
def test_optional_limits(limits, name, outcomes):
    good = first(BONA_FIDE, images("print", 300))
    poor = replace(good, scores=good.scores.assign(score=good.scores.score % 1))
    assert [found(name, scene, rules(**limits)).outcome for scene in (good, poor)] == outcomes
