"""An operator's decision on a batch or on quarantine, carried through to a new data version."""

from collections.abc import Callable

from ..dataset.index import Index, open_index
from ..dataset.versions import record_version
from ..intake.ingest import Tally
from ..intake.validation import validate
from ..workspace import Workspace
from .backup import push
from .changes import changing, prepare


def revise(workspace: Workspace, change: Callable[[Index], None]) -> tuple[Tally, str | None, int]:
    """What validation found, the new data version, and how many images it has more than the last."""
    with changing(workspace):
        prepare(workspace)
        with open_index(workspace) as index:
            before = int(index.fact("images") or 0)
            change(index)
            tally = validate(workspace, index, Tally())
            data_version = record_version(workspace, index)
            gained = int(index.fact("images") or 0) - before
        push(workspace)
    return tally, data_version, gained
