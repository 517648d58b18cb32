"""Small distinct images, and intake without Prefect, for tests that train nothing."""

import io

import cv2
import numpy as np
import PIL.Image
import pillow_heif

from idpad.dataset.assembly import assemble_catalog, pack_accepted
from idpad.dataset.catalog import write_table
from idpad.dataset.index import open_index
from idpad.dataset.index.database import ADD
from idpad.files import sha256
from idpad.ingest.download import ingest_scan
from idpad.ingest.requests import AddRequest, scan_request
from idpad.ingest.source import ingest_source
from idpad.operations.ingestion import CATALOG_CACHE, validate
from idpad.workspace import Workspace

pillow_heif.register_heif_opener()  # Only to write HEIC files.


def pixels(seed, size=(320, 240)):
    noise = np.random.default_rng(seed).integers(0, 256, (30, 40, 3), np.uint8)
    return cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC)


def encode(image, kind="JPEG", **options):
    content = io.BytesIO()
    (PIL.Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(content, kind, **options)
    return content.getvalue()


def jpeg(seed):
    return encode(pixels(seed), quality=90)


def put(folder, files):
    """Write files. A number stands for that seed's JPEG."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        content = jpeg(content) if isinstance(content, int) else content
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


class Night:
    """Ingests and validates, from the source or from `paths`, and holds what came of it."""

    def __init__(self, workspace, *paths, labels=None, rows=None, **flags):
        workspace = Workspace(workspace.root)
        settings = workspace.settings
        with open_index(workspace.index) as index:
            if paths:
                request = AddRequest(list(map(str, paths)), labels, flags, rows)
                counts = ingest_scan(
                    index, settings.intake, ADD, scan_request(index, settings, request), workspace.spool
                )
            else:
                counts = ingest_source(index, settings, workspace.store(settings.storage.source), workspace.spool)
            self.counts = validate(workspace, index, counts)
            pack_accepted(index, workspace.spool, workspace.packs)
            self.catalog = assemble_catalog(index, workspace.private / CATALOG_CACHE)
            write_table(self.catalog, workspace.catalog)
            self.quarantine = {each.path.rpartition("/")[2]: each for each in index.list_quarantine()}
            self.notices = index.notices()
            self._keyed = {name: index.keyed(name) for name in ("007", "NA", "a", "b", "c")}

    def row(self, seed):
        return self.catalog.loc[sha256(jpeg(seed))]

    def subject_of(self, seed):
        return {keyed: name for name, keyed in self._keyed.items()}.get(self.row(seed)["subject"], "")

    @property
    def labels(self):
        return self.catalog["label"].value_counts().to_dict()
