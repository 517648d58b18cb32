"""Running a flow from a command."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout


@contextmanager
def orchestrated() -> Iterator[None]:
    """Prefect gets every step. The terminal gets idpad's own lines, and each error once, without a traceback."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    from ..flows.server import prefect_server

    with prefect_server(), redirect_stdout(sys.stderr):
        yield
