"""idpad.metrics beside score-analysis, on the same simulated scores, by processor time.

    pip install '.[bench]' && python benchmarks/metrics.py

score-analysis knows no species, so there is one. Both start from unsorted arrays and give the whole DET.
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import score_analysis

from idpad.metrics import PadScores, bpcer_at, det_curve, eer, resampled_points
from idpad.metrics.scores import Floats

POTENTIALS = (10, 20, 100)
RESAMPLES = 1000


def our_points(bona_fide: Floats, attacks: Floats) -> list[float]:
    scores = PadScores.of(bona_fide, {"attack": attacks})
    det_curve(scores)
    return [eer(scores).value, *(bpcer_at(scores, potential).value for potential in POTENTIALS)]


def their_points(bona_fide: Floats, attacks: Floats) -> list[float]:
    scores = score_analysis.Scores(bona_fide, attacks)
    score_analysis.roc(scores, nb_points=None)
    return [scores.eer()[1], *_their_bpcers(scores)]


def our_interval(bona_fide: Floats, attacks: Floats) -> list[float]:
    drawn = resampled_points(PadScores.of(bona_fide, {"attack": attacks}), POTENTIALS, RESAMPLES)
    return np.quantile(drawn["bpcer100"], [0.05, 0.95]).tolist()


def their_interval(bona_fide: Floats, attacks: Floats) -> list[float]:
    """Its fastest sampling and its simplest interval, and without the EER, which is its slowest metric."""
    config = score_analysis.BootstrapConfig(RESAMPLES, "quantile", sampling_method="single_pass")
    return score_analysis.Scores(bona_fide, attacks).bootstrap_ci(_their_bpcers, 0.1, config)[-1].tolist()


def _their_bpcers(scores: score_analysis.Scores) -> Floats:
    return scores.fnr(scores.threshold_at_fpr(1 / np.array(POTENTIALS)))


def _run(*command: object) -> list[float]:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return []


def _clock() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _side_by_side(title: str, repeats: int, contenders: dict[str, Callable[[], list[float]]]) -> None:
    """They take turns, so that a busy machine slows both alike."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    results = {}
    for _ in range(repeats):
        for name, contender in contenders.items():
            start = _clock()
            results[name] = contender()
            seconds[name].append(_clock() - start)
    ours, theirs = medians = [statistics.median(own) for own in seconds.values()]
    print(f"{title}: {ours / theirs:.3g} of the time (median of {repeats})")
    for name, median in zip(contenders, medians, strict=True):
        print(f"  {name:<16}{median:8.3f} s  {' '.join(f'{rate:.3%}' for rate in results[name])}", flush=True)


def main() -> None:
    rng = np.random.default_rng(0)
    for title, count, repeats, ours, theirs in (
        ("EER, three BPCERs and DET", 1_000_000, 9, our_points, their_points),
        ("1,000 resamples", 10_000, 5, our_interval, their_interval),
        ("1,000 resamples", 100_000, 3, our_interval, their_interval),
        ("1,000 resamples", 1_000_000, 1, our_interval, their_interval),
    ):
        scores = rng.normal(3, size=count // 2), rng.normal(size=count // 2)
        contenders = {"idpad": partial(ours, *scores), "score-analysis": partial(theirs, *scores)}
        _side_by_side(f"{title}, {count:,} scores", repeats, contenders)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scores.csv")
        rows = [f"bona_fide,{high}\nprint,{low}\n" for high, low in rng.normal((3, 0), size=(500, 2))]
        path.write_text("label,score\n" + "".join(rows))
        commands = {
            "idpad metrics": partial(_run, Path(sys.executable).with_name("idpad"), "metrics", path),
            "import pandas": partial(_run, sys.executable, "-c", "import pandas"),
        }
        _side_by_side("The command on 1,000 scores", 7, commands)


if __name__ == "__main__":
    main()
