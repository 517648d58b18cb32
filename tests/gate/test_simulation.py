"""Short runs of benchmarks/gate_simulation.py. Each fails if its result is unlikely under the claim."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binomtest

simulation = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/gate_simulation.py")))


def promotions(attempts, attempt, people, *arguments):
    rng = np.random.default_rng(0)
    return sum(attempt(people, rng, *arguments).verdict == "promoted" for _ in range(attempts))


@pytest.mark.parametrize(
    "case",
    ["590 subjects", "300 of 1 to 30 frames, correlation 0.95", "150 of 10 frames, 1.5% of subjects always pass"],
)
def test_a_model_just_over_the_limit_passes_at_most_one_time_in_twenty(case):
    passes = promotions(150, simulation.over_the_limit, simulation.OVER_THE_LIMIT[case])
    assert binomtest(passes, 150, 0.05, alternative="greater").pvalue > 0.05


def test_a_better_model_passes_at_least_nine_times_in_ten():
    passes = promotions(40, simulation.against_the_champion, simulation.Population(3000), simulation.BETTER)
    assert binomtest(passes, 40, 0.9, alternative="less").pvalue > 0.05
