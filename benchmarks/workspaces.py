"""Running idpad's command, with the servers that it needs on loopback."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cards
import cv2
import httpx
import numpy as np

from idpad.subprocesses import managed_process

IDPAD = str(Path(sys.executable).with_name("idpad"))
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
os.environ.update(AWS_ACCESS_KEY_ID="benchmark", AWS_SECRET_ACCESS_KEY="benchmark", AWS_EC2_METADATA_DISABLED="true")


class Run(NamedTuple):
    answer: Any
    seconds: float
    megabytes: float
    """The peak memory of its largest process."""


def run_idpad(*arguments, program: Sequence[str] = (IDPAD,)) -> Run:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen([*program, *map(str, arguments), "--json"], stdout=output, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        output.seek(0), errors.seek(0)
        if child.returncode not in (0, 3):
            raise SystemExit(f"idpad {arguments[0]} failed: {errors.read()}")
        return Run(json.loads(output.readline() or "null"), seconds, usage.ru_maxrss * 1024 / 1e6)


def idpad(*arguments, program: Sequence[str] = (IDPAD,)) -> Any:
    return run_idpad(*arguments, program=program).answer


def run_to_a_verdict(root: Path, *command, program: Sequence[str] = (IDPAD,)) -> Run:
    """`idpad run` by default. A run that judged no candidate would be quick for the wrong reason."""
    run = run_idpad(*command or ["run"], "-w", root, program=program)
    if run.answer["verdict"] == "unchanged":
        raise SystemExit(f"No candidate was made in {root.name}, so there is nothing to time. {run.answer['reasons']}")
    print(f"{root.name}: {run.answer['verdict']} in {run.seconds:.0f} s", file=sys.stderr, flush=True)
    return run


def timed(work, *arguments, **options) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder, and a standing Prefect server whose database lies in it."""
    cards.FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cards.FOLDER) as folder:
        url = f"http://127.0.0.1:{(port := free_port())}/api"
        os.environ.update(PREFECT_HOME=f"{folder}/prefect", PREFECT_API_URL=url)
        with managed_process(
            [sys.executable, "-m", "prefect", "server", "start", "--port", str(port), "--no-ui"], **QUIET
        ):
            _wait_for(f"{url}/health")
            yield Path(folder)


@contextmanager
def minio(folder: Path) -> Iterator[None]:
    address = f"127.0.0.1:{free_port()}"
    os.environ["AWS_ENDPOINT_URL"] = f"http://{address}"
    options = {"ROOT_USER": "benchmark", "ROOT_PASSWORD": "benchmark", "UPDATE": "off", "BROWSER": "off"}
    environment = (
        os.environ | {f"MINIO_{name}": value for name, value in options.items()} | {"MINIO_CALLHOME_ENABLE": "off"}
    )
    with managed_process(["minio", "server", str(folder), "--address", address], env=environment, **QUIET):
        _wait_for(f"http://{address}/minio/health/cluster")
        yield


def small_images(numbers: range) -> dict[str, bytes]:
    """Distinct 96x64 JPEGs of noise, two a person, with a label file for each thousand."""
    files: dict[str, bytes] = {}
    for number in numbers:
        noise = np.random.default_rng(number).integers(0, 256, (16, 24, 3), np.uint8)
        folder = f"{numbers.start}-{number // 1000}"
        files[f"{folder}/{number}.jpg"] = cv2.imencode(
            ".jpg", cv2.resize(noise, (96, 64)), [cv2.IMWRITE_JPEG_QUALITY, 60]
        )[1].tobytes()
        row = f"{number}.jpg,{'print' if number % 2 else 'bona_fide'},{number // 2}\n"
        files[f"{folder}/labels.csv"] = files.get(f"{folder}/labels.csv", b"path,label,subject\n") + row.encode()
    return files


SMALL_IMAGES_PASS = {"validation": {"bona_fide": {"min_side": 64}}}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _wait_for(url: str) -> None:
    for _ in range(600):
        try:
            httpx.get(url).raise_for_status()
            return
        except httpx.HTTPError:
            time.sleep(0.2)
    raise SystemExit(f"Nothing answers at {url}.")
