"""An operator's decision on a batch or on quarantine, carried through to a new data version."""

from collections.abc import Callable

from ..dataset.index import Index, open_index
from ..dataset.versions import record_version
from ..intake.ingest import Tally
from ..intake.validation import validate
from ..workspace import Workspace
from .backup import push
from .changes import changing, prepare


def revise(workspace: Workspace, change: Callable[[Index], None]) -> tuple[Tally, str | None]:
    with changing(workspace):
        prepare(workspace)
        with open_index(workspace) as index:
            change(index)
            tally = validate(workspace, index, Tally())
            data_version = record_version(workspace, index)
        push(workspace)
    return tally, data_version
