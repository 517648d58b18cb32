"""The rows of the speed table, and the sizes of its inputs."""

import os
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "build/benchmarks/speed"
HEADER = "| work, against its baseline | baseline | idpad | result | target |\n|---|---|---|---|---|"


def sized(count: int) -> int:
    return max(1, round(count * float(os.environ.get("IDPAD_BENCH_SHARE", 1))))


def cost(work: str, baseline: float, own: float, unit: str, at_most: float | None = None) -> str:
    """idpad's figure as a multiple of the baseline's."""
    ratio = own / baseline
    target = f"at most {at_most:g}x" if at_most else ""
    return _row(work, baseline, own, unit, f"{ratio:.2f}x", target, missed=bool(at_most and ratio > at_most))


def speed_up(work: str, baseline: float, own: float, unit: str, at_least: float | None = None) -> str:
    ratio = baseline / own
    target = f"{at_least:g}x as fast" if at_least else ""
    return _row(work, baseline, own, unit, f"{ratio:.2f}x as fast", target, missed=bool(at_least and ratio < at_least))


def overhead(work: str, baseline: float, own: float) -> str:
    return _row(work, baseline, own, "s", f"{own - baseline:.1f} s of overhead", "", missed=False)


def alone(work: str, own: float, unit: str) -> str:
    return f"| {work} | | {_figure(own)} {unit} | | |"


def _row(work: str, baseline: float, own: float, unit: str, result: str, target: str, missed: bool) -> str:
    result = f"**{result}, missed**" if missed else result
    return f"| {work} | {_figure(baseline)} {unit} | {_figure(own)} {unit} | {result} | {target} |"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
