"""The tasks with which `idpad run` begins, in a process of their own. Prints the seconds that the listing took.

python benchmarks/archive_night.py WORKSPACE
"""

import gc
import sys
import time
from pathlib import Path


def main(root: Path) -> None:
    gc.set_threshold(200_000)  # As the command does, before its imports and at its end.
    from idpad.flows.run import flow, ingest_night
    from idpad.operations.changes import changing
    from idpad.storage.s3 import S3Store
    from idpad.workspace import Workspace

    entries = S3Store.entries

    def timed_entries(store: S3Store) -> list:
        start, listed = time.perf_counter(), list(entries(store))
        print(time.perf_counter() - start)
        return listed

    @flow(persist_result=False)
    def ingest_to_version() -> None:
        with changing(workspace := Workspace.open(root)):
            ingest_night(workspace)

    S3Store.entries = timed_entries
    ingest_to_version()
    gc.freeze()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
