"""Progress bars, on standard error so that standard output can hold JSON alone."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

T = TypeVar("T")

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items` under a bar. Nothing is drawn when standard error is not a terminal."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as progress:
        yield from progress.track(items, total=total, description=description)
