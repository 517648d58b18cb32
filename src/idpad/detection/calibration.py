"""Choose the stages' thresholds on validation scores."""

from bisect import bisect_left
from collections.abc import Mapping

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict
from scipy.stats import betabinom

from ..gate.limits import is_required
from ..metrics import PadScores, bpcer_at, eer
from ..metrics.bounds import errors_allowed
from ..metrics.cascade import accepted, joint_thresholds
from ..metrics.scores import Floats
from ..settings import GateRules
from ..vocabulary import BONA_FIDE, SPECIES, STAGES

TABLE_POTENTIALS = (10, 20, 50, 100)


class Row(BaseModel):
    """The cascade's validation rates at one choice of thresholds. APCER is the worst species'."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)
    name: str
    stages: dict[str, float]
    apcer: float
    bpcer: float


class Thresholds(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)
    stages: dict[str, float]
    target_apcer: float
    """The lowest of `species_targets`."""
    species_targets: dict[str, float] = {}
    best_effort: list[str] = []
    """Species too new for the gate to require, whose target would have cost too many bona fide."""
    table: list[Row] = []
    """The paper's Table IV, where each threshold is set alone, and then the joint choice."""


def calibrate(
    validation: pd.DataFrame, test_subjects: Mapping[str, int], target_apcer: float, rules: GateRules
) -> Thresholds:
    """The thresholds with the lowest BPCER at which every species meets its target.

    `validation` holds `label`, `subject` and each stage's log-odds, NaN where the stage does not apply.
    """
    stages = [stage for stage in STAGES if stage in validation]
    classes = {str(label): images for label, images in validation.groupby("label", observed=True)}
    attacks = {label: images[stages].to_numpy(float) for label, images in classes.items()}
    bona_fide = attacks.pop(BONA_FIDE, np.empty((0, len(stages))))
    required = [name for name in attacks if is_required(name, test_subjects.get(name, 0), rules)]
    targets = dict.fromkeys(attacks, target_apcer)
    for name in required:
        subjects = classes[name].subject[classes[name].subject != ""].nunique()
        risk = (1 - rules.confidence) / len(required)
        targets[name] = _safe_target(target_apcer, subjects, test_subjects.get(name, 0), risk, rules)

    def solve(binding: list[str]) -> Floats:
        shares = [targets[name] if name in binding else 1 for name in attacks]
        misses = [int(share * len(own) + 1e-9) for share, own in zip(shares, attacks.values(), strict=True)]
        return joint_thresholds(bona_fide, list(attacks.values()), misses)

    chosen, best_effort = solve(list(attacks)), []
    # A handful of images of a new species must not drag BPCER to where the gate would refuse the model.
    if required and (~accepted(bona_fide, chosen)).sum() > len(bona_fide) * rules.max_bpcer / 2:
        chosen = solve(required)
        best_effort = [n for n in attacks if accepted(attacks[n], chosen).mean() > targets[n] + 1e-9]
    return Thresholds(
        stages=dict(zip(stages, chosen.tolist(), strict=True)),
        target_apcer=min(targets.values(), default=target_apcer),
        species_targets=targets,
        best_effort=best_effort,
        table=_table(stages, bona_fide, attacks, chosen) if len(bona_fide) and attacks else [],
    )


def table_lines(thresholds: Thresholds) -> list[str]:
    if not thresholds.table:
        return ["Validation lacks bona fide images or attacks, so there are no operating points to show."]
    lines = [f"{'validation':<16}{''.join(f'{name:>12}' for name in [*thresholds.stages, 'APCER', 'BPCER'])}"]
    for row in thresholds.table:
        values = "".join(f"{value:>12.4f}" for value in row.stages.values())
        lines.append(f"{row.name:<16}{values}{row.apcer:>12.2%}{row.bpcer:>12.2%}")
    return lines


def _safe_target(target: float, validation: int, test: int, risk: float, rules: GateRules) -> float:
    """`target`, or the highest rate below it at which the gate's bound fails with at most this risk.

    A threshold that lets k of n validation subjects through has a true APCER distributed as
    Beta(k + 1, n - k) whatever the scores' distribution, so the test's errors are beta-binomial.
    """
    allowed = errors_allowed(test, rules.max_apcer, rules.confidence)
    if allowed < 0 or not validation:
        return target
    asked = int(target * validation + 1e-9)
    too_many = bisect_left(
        range(asked + 1), True, key=lambda k: betabinom.cdf(allowed, test, k + 1, validation - k) < 1 - risk
    )
    return target if too_many > asked else max(too_many - 1, 0) / validation


def _table(stages: list[str], bona_fide: Floats, attacks: dict[str, Floats], joint: Floats) -> list[Row]:
    choices = {name: joint.copy() for name in ["EER", *(f"BPCER{ap}" for ap in TABLE_POTENTIALS)]}
    for stage, own in _stages_alone(stages, bona_fide, attacks).items():
        choices["EER"][stage] = eer(own).threshold
        for potential in TABLE_POTENTIALS:
            choices[f"BPCER{potential}"][stage] = bpcer_at(own, potential).threshold
    named = {f"{name} alone": values for name, values in choices.items()} | {"together": joint}
    return [
        Row(
            name=name,
            stages=dict(zip(stages, values.tolist(), strict=True)),
            apcer=max(accepted(own, values).mean() for own in attacks.values()),
            bpcer=(~accepted(bona_fide, values)).mean(),
        )
        for name, values in named.items()
    ]


def _stages_alone(stages: list[str], bona_fide: Floats, attacks: dict[str, Floats]) -> dict[int, PadScores]:
    """Each stage's scores on its own species: the paper's, or else those that it separates best."""
    owned: dict[int, dict[str, Floats]] = {}
    for name, scores in attacks.items():
        applies = np.flatnonzero(np.isfinite(scores).any(axis=0) & np.isfinite(bona_fide).any(axis=0))
        ranking = [
            (
                stages[i] != SPECIES.get(name),
                eer(PadScores.of(bona_fide[:, i], {name: scores[:, i]})).value,
                i,
            )
            for i in applies.tolist()
        ]
        if ranking:
            stage = min(ranking)[-1]
            owned.setdefault(stage, {})[name] = scores[:, stage]
    return {stage: PadScores.of(bona_fide[:, stage], own) for stage, own in owned.items()}
