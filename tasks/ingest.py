"""From the source to a data version."""

from ..dataset.index import open_index
from ..dataset.index.database import ADD
from ..dataset.index.erasures import IMAGES_TO_REMOVE
from ..errors import IdpadError, PersonalError
from ..ingest import source
from ..ingest.counts import IngestCounts
from ..ingest.download import ingest_scan
from ..ingest.requests import AddRequest, scan_request
from ..operations import ingestion
from ..operations.erasure import resume_erasure
from ..workspace import Workspace
from .step import step


@step("ingest", network=True)
def ingest_source(workspace: Workspace) -> IngestCounts:
    settings = workspace.settings
    with open_index(workspace.index) as index:
        return source.ingest_source(index, settings, workspace.store(settings.storage.source), workspace.spool)


@step("ingest", network=True)
def ingest_request(workspace: Workspace, request: AddRequest) -> IngestCounts:
    settings = workspace.settings
    with open_index(workspace.index) as index:
        try:
            return ingest_scan(index, settings.intake, ADD, scan_request(index, settings, request), workspace.spool)
        except IdpadError as error:
            raise PersonalError(error) from None


@step("validate", network=True)
def validate(workspace: Workspace, counts: IngestCounts) -> IngestCounts:
    with open_index(workspace.index) as index:
        if workspace.settings.compute.dask:
            from ..stages.intake import measure_on_dask  # It loads ONNX Runtime, which a quiet night can do without.

            measure_on_dask(workspace, index)
        return ingestion.validate(workspace, index, counts)


@step("version")
def version(workspace: Workspace) -> str | None:
    with open_index(workspace.index) as index:
        if index.to_do(IMAGES_TO_REMOVE) is not None:  # Ingest found an image of somebody who was erased.
            resume_erasure(workspace)
        return ingestion.record_version(workspace, index)
