"""The service and `idpad score`, with the champion of the default workspace."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from http.client import HTTPConnection

import cards
import cv2
import numpy as np
from nightly import OWN, PAD
from photos import as_phone_photo
from rows import alone, cost, sized
from workspaces import IDPAD, free_port, idpad, timed

from idpad import Detector
from idpad.files import sha256
from idpad.imaging.decoding import decode
from idpad.registry.models import Registry
from idpad.serving.log_writer import FILE_RECORDS
from idpad.serving.uploads import MAX_FRAMES
from idpad.serving.verdict_log import Record, Verdict, VerdictLog, new_key
from idpad.storage.folder import FolderStore
from idpad.subprocesses import managed_process

CORES = sorted(os.sched_getaffinity(0))
LOAD_SECONDS = sized(12)
WHERE = ["--published", str(PAD / "published")]


def command(cores: list[int], *words: object) -> list[str]:
    return ["taskset", "-c", ",".join(map(str, cores)), IDPAD, *map(str, words)]


def detect(connection: HTTPConnection, *frames: bytes) -> None:
    head = b'--boundary-of-part\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=boundary-of-part"}
    body = b"".join(head + frame + b"\r\n" for frame in frames) + b"--boundary-of-part--\r\n"
    connection.request("POST", "/detect", body, headers)
    if b"decision" not in (answer := connection.getresponse().read()):
        raise RuntimeError(answer)


def get(connection: HTTPConnection, path: str) -> bytes:
    connection.request("GET", path)
    return connection.getresponse().read()


def as_video(image: bytes, seconds: int) -> bytes:
    frame = cv2.cvtColor(decode(image), cv2.COLOR_RGB2BGR)
    writer = cv2.VideoWriter(path := OWN / "clip.mp4", cv2.VideoWriter_fourcc(*"mp4v"), 30, frame.shape[1::-1])
    for position in range(30 * seconds):
        writer.write(np.roll(frame, position % 8, axis=1))
    writer.release()
    return path.read_bytes()


@contextmanager
def server(cores: list[int], workers: int, image: bytes, *options: object) -> Iterator[Callable[[], HTTPConnection]]:
    port = free_port()

    def ready() -> bool:
        with suppress(ConnectionError):
            metrics = get(HTTPConnection("127.0.0.1", port), "/metrics").decode()
            return f'"}} {workers}.0' in metrics.partition("idpad_model_workers{")[2]
        return False

    serve = command(cores, "serve", *WHERE, "--port", port, "--workers", workers, *options)
    with managed_process(serve, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not ready():
            time.sleep(0.2)
        detect(HTTPConnection("127.0.0.1", port), image)
        yield lambda: HTTPConnection("127.0.0.1", port)


def under_load(connect: Callable[[], HTTPConnection], images: list[bytes]) -> tuple[float, float]:
    """Requests a second and the p99 in milliseconds, with two clients for each of the machine's cores."""
    start = time.perf_counter()

    def client(_: int) -> list[float]:
        connection, times = connect(), []
        while time.perf_counter() < start + LOAD_SECONDS:
            times.append(timed(detect, connection, images[len(times) % len(images)]))
        return times

    with ThreadPoolExecutor(2 * len(CORES)) as pool:
        times = np.concatenate(list(pool.map(client, range(2 * len(CORES)))))
    return len(times) / (time.perf_counter() - start), 1000 * float(np.percentile(times, 99))


def measure() -> Iterator[str]:
    folder = cards.generated_folder(replace(cards.skilled(cards.TEST), subjects=sized(5)))
    images = [path.read_bytes() for path in sorted(folder.rglob("*.jpg"))][:10]
    photos = list(map(as_phone_photo, images))

    os.sched_setaffinity(0, CORES[:1])
    detector = Detector(PAD / "published", None)
    with server(CORES[:1], 1, images[0]) as connect:
        connection = connect()
        times = [
            (timed(detector.score, image), timed(detector.score, photo), timed(detect, connection, image))
            for image, photo in zip(images, photos, strict=True)
        ]
        os.sched_setaffinity(0, CORES)
        small, large, posted = 1000 * np.median(times, axis=0)
        megabytes = statistics.mean(map(len, photos)) / 1e6
        yield cost(f"Scoring a turned 12-megapixel JPEG of {megabytes:.1f} MB, against 720p", small, large, "ms", 2)
        yield cost("`POST /detect` on a kept-alive connection, against `Detector.score`", small, posted, "ms", 1.15)
        yield from _other_requests(connect, images[0])
        one_core = under_load(connect, images)

    for workers in sorted({1, len(CORES)}):
        with server(CORES, workers, images[0]) as connect:
            rate, p99 = under_load(connect, images)
        work = f"Requests a second, `--workers {workers}` on {len(CORES)} cores, against one core"
        yield cost(work, one_core[0], rate, "/s")
        yield cost("Their p99", one_core[1], p99, "ms")

    yield from _verdict_log(images)

    one, every = (
        timed(subprocess.check_output, command(cores, "score", folder, *WHERE)) for cores in (CORES[:1], CORES)
    )
    count = len(list(folder.rglob("*.jpg")))
    yield cost(f"`idpad score` on a folder of {count}, {len(CORES)} cores against one", one, every, "s")


def _other_requests(connect: Callable[[], HTTPConnection], image: bytes) -> Iterator[str]:
    def milliseconds(request: Callable, *arguments: object) -> float:
        return 1000 * statistics.median(timed(request, connect(), *arguments) for _ in range(3))

    few, many = (milliseconds(detect, *[image] * count) for count in (2, MAX_FRAMES))
    yield cost(f"`POST /detect` with a clip of {MAX_FRAMES} frames, against 2", few, many, "ms")
    short, long = (milliseconds(detect, as_video(image, seconds)) for seconds in (1, 10))
    yield cost("`POST /detect` with a 720p video of 10 s, against 1 s", short, long, "ms")
    for path in ("/health", "/metrics", "/openapi.json"):
        yield alone(f"`GET {path}`", milliseconds(get, path), "ms")


def _verdict_log(images: list[bytes]) -> Iterator[str]:
    shadow, times = Registry(PAD / "registry").ledger.entries()[-1].model, []
    for options in ((), ("--log", OWN / "log", "--shadow", shadow, "--remote", PAD / "remote")):
        with server(CORES, 1, images[0], *options) as connect:
            times.append(1000 * statistics.median(timed(detect, connect(), image) for image in images))
    yield cost("`POST /detect` with `--log` and `--shadow`, against neither", *times, "ms")

    verdict = asdict(Detector(PAD / "published", None).score(images[0]))
    request = {"time": datetime.now(UTC), "request_id": "a", "image": sha256(images[0]), "size": 1, "milliseconds": 1}
    record, times = Record(**verdict, **request, shadow=Verdict(**verdict)), []
    for files in (counts := (1, sized(50))):
        log = VerdictLog(FolderStore(OWN / f"log-{files}"))
        for _ in range(files):
            log.write(new_key(record.time), [record] * FILE_RECORDS)
        times.append(timed(idpad, "compare", "--log", log.store.root))
    few, many = (files * FILE_RECORDS for files in counts)
    yield cost(f"`idpad compare` on a log of {many:,} verdicts, against {few:,}", *times, "s")
