"""What `idpad add` would do, from the labels and a sample of the images. Nothing is stored."""

import random
import time
from collections import Counter
from dataclasses import dataclass

import pandas as pd

from ..dataset.columns import Measurements
from ..dataset.index import Index
from ..files import sha256
from ..imaging.decoding import MAX_BYTES, TOO_LARGE
from ..parallel import map_threads
from ..settings import Settings
from ..storage.store import RefusedError
from .budget import FILE_BYTES
from .download import NO_MEMORY
from .inspection import inspect_image
from .requests import AddRequest, scan_request
from .scan import SourceFile
from .space import COPIES
from .suite import check

SAMPLE = 200


@dataclass(frozen=True)
class Preview:
    accepted: int
    """An estimate, as is `quarantined`, unless every new image was sampled."""
    duplicates: int
    quarantined: int
    unlabelled: int
    labels: dict[str, int]
    missing_subjects: int
    sampled: int
    quarantine_rate: float
    disk_bytes: int
    seconds: float
    notices: list[str]


def preview(index: Index, settings: Settings, request: AddRequest) -> Preview:
    scan = scan_request(index, settings, request)
    index.rollback()
    seen = {(file.uri, file.tag) for file in index.image_files()}
    faulty = [file for file in scan.files if file.labels.fault]
    labelled = [file for file in scan.files if file.labels.label and not file.labels.fault]
    new = [file for file in labelled if (file.uri, file.entry.tag) not in seen]
    known = sum(not file.is_labelled and (file.uri, file.entry.tag) in seen for file in scan.files)
    sample = random.Random(0).sample(new, min(SAMPLE, len(new)))
    start = time.perf_counter()
    inspected = list(map_threads(_inspect, sample, "Sampling", settings.intake.threads))
    rows = [each for each in inspected if isinstance(each, dict)]
    unread = [each for each in inspected if isinstance(each, str)]
    seconds = time.perf_counter() - start
    bad = copies = 0.0
    if rows:
        table = pd.DataFrame(rows).assign(fault="", labels=1.0, subjects=1.0)
        good = check(table, settings, None)["rule"] == ""
        stored = table["image"].map(index.is_measured)
        bad, copies = float((~good).mean()), float((good & (stored | table["image"].duplicated())).mean())
    quarantined, repeats = round(bad * len(new)), round(copies * len(new))
    return Preview(
        accepted=len(new) - quarantined - repeats,
        duplicates=len(labelled) - len(new) + repeats + known,
        quarantined=len(faulty) + quarantined,
        unlabelled=len(scan.files) - len(labelled) - len(faulty) - known,
        labels=dict(Counter(file.labels.label for file in labelled).most_common()),
        missing_subjects=sum(not file.labels.subject for file in labelled),
        sampled=len(sample),
        quarantine_rate=(len(faulty) + quarantined) / max(1, len(faulty) + len(new)),
        disk_bytes=COPIES * sum(file.entry.size for file in new),
        seconds=seconds * len(new) / max(1, len(sample)),
        notices=scan.notices + unread + [f"{file.uri}: {file.labels.fault}" for file in faulty],
    )


def _inspect(file: SourceFile) -> dict[str, object] | str:
    """The file's row for the suite, or a notice if it would have to wait."""
    if file.entry.size > MAX_BYTES:
        return {"image": file.uri, "label": file.labels.label, **Measurements(TOO_LARGE)._asdict()}
    try:
        with FILE_BYTES.spend(file.entry.size):
            content = file.store.read(file.entry.key)
            return {"image": sha256(content), "label": file.labels.label, **inspect_image(content)._asdict()}
    except RefusedError as error:
        return f"{file.uri}: {error}"
    except MemoryError:
        return f"{file.uri}: {NO_MEMORY}"
