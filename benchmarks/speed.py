"""Prints the table of docs/benchmarks.md: each kind of work beside its baseline. Run it on an idle Linux machine.

    python benchmarks/speed.py [PART...]

First all parts build what they need, at the same time. Then they are timed, one after another. What was built lies
in build/benchmarks/speed, and is deleted unless a part failed. With IDPAD_BENCH_SHARE=0.1, inputs are a tenth as large.
"""

import os
import shutil
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor, as_completed
from importlib import import_module
from multiprocessing import get_context
from unittest.mock import patch

from rows import FOLDER, HEADER
from workspaces import scratch, timed

PARTS = {
    "scoring": "nightly",
    "training": "training",
    "archive": "archive",
    "growth": "growth",
    "nightly": "nightly",
    "serving": "nightly",  # Last, so that there is a candidate to be the shadow model.
    "few_samples": "nightly",
}
"""Each module that has `measure`, and the module whose `prepare` it needs."""
ONLY_IF_NAMED = {"few_samples"}
"""Its times are in docs/accuracy.md."""


def prepare(name: str) -> None:
    (FOLDER / name).mkdir(parents=True)
    print(f"{name} was prepared in {timed(import_module(name).prepare):.0f} s", file=sys.stderr, flush=True)


def measure(name: str) -> None:
    for row in import_module(name).measure():
        print(row, flush=True)


def in_own_processes(work, names: list[str], at_once: int) -> set[str]:
    """Returns the names that failed. One that fails does not stop the others."""
    failed = set()
    with ProcessPoolExecutor(at_once, get_context("spawn"), max_tasks_per_child=1) as pool:
        runs = {pool.submit(work, name): name for name in names}
        for run in as_completed(runs):
            if error := run.exception():
                traceback.print_exception(error)
                failed.add(runs[run])
    return failed


def main(parts: list[str]) -> None:
    start, needed = time.perf_counter(), sorted({PARTS[name] for name in parts})
    shutil.rmtree(FOLDER, ignore_errors=True)
    with scratch():
        with patch.dict(os.environ, OMP_NUM_THREADS="1"):  # They share the cores.
            failed = in_own_processes(prepare, needed, len(needed))
        os.sync()
        print(HEADER, flush=True)
        failed |= in_own_processes(measure, [name for name in parts if PARTS[name] not in failed], 1)
    if failed:
        raise SystemExit(f"These parts failed, as printed above: {', '.join(sorted(failed))}.")
    shutil.rmtree(FOLDER)
    print(f"All of it took {(time.perf_counter() - start) / 60:.0f} minutes.", file=sys.stderr, flush=True)


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        raise SystemExit(f"There is no part {unknown.pop()!r}. The parts are {', '.join(PARTS)}.")
    main(sys.argv[1:] or [name for name in PARTS if name not in ONLY_IF_NAMED])
