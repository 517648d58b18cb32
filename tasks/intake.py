"""From the source to a data version."""

from ..dataset.index import UNFINISHED, open_index
from ..dataset.versions import record_version
from ..errors import IdpadError, PersonalError
from ..intake import ingest as ingestion
from ..intake import validation
from ..intake.ingest import Tally
from ..intake.requests import AddRequest, survey_request
from ..operations.erasing import resume_erasure
from ..workspace import Workspace
from .step import step


@step("ingest", network=True)
def ingest_source(workspace: Workspace) -> Tally:
    with open_index(workspace) as index:
        return ingestion.ingest_source(workspace, index)


@step("ingest", network=True)
def ingest_request(workspace: Workspace, request: AddRequest) -> Tally:
    with open_index(workspace) as index:
        try:
            return ingestion.ingest(workspace, index, ingestion.ADD, survey_request(index, workspace.settings, request))
        except IdpadError as error:
            raise PersonalError(error) from None


@step("validate")
def validate(workspace: Workspace, tally: Tally) -> Tally:
    with open_index(workspace) as index:
        return validation.validate(workspace, index, tally)


@step("version")
def version(workspace: Workspace) -> str | None:
    with open_index(workspace) as index:
        found_on_ingest = index.fact(UNFINISHED) is not None
    if found_on_ingest:
        resume_erasure(workspace)
    with open_index(workspace) as index:
        return record_version(workspace, index)
