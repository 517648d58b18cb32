"""A capture that is read only if it is needed, with the results that have been computed from it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from ..imaging.photo import Photo
from ..vocabulary import Capture

Array = NDArray[Any]


class LazyImage:
    """Keeps results in memory for one scoring. The pipeline's subclass keeps them on disk."""

    def __init__(self, load: Callable[[], Capture]) -> None:
        self._load, self._results = load, dict[tuple[str, bytes], Array]()

    @classmethod
    def of(cls, capture: Capture) -> LazyImage:
        return cls(lambda: capture)

    @cached_property
    def capture(self) -> Capture:
        return self._load()

    @cached_property
    def photo(self) -> Photo:
        return Photo(self.capture)

    def cached(self, method: str, argument: bytes, compute: Callable[[], Array]) -> Array:
        """The result of `compute`. `method` is a digest of how it computes, and `argument` its other input."""
        if (method, argument) not in self._results:
            self._results[method, argument] = self._compute(method, argument, compute)
        return self._results[method, argument]

    def _compute(self, method: str, argument: bytes, compute: Callable[[], Array]) -> Array:
        return compute()
