"""What the index knows of the people that labels name: who was erased, and whose keyed hash is whose."""

import re
from collections.abc import Iterable
from functools import cached_property

from ..dataset.columns import ImageLabels
from ..dataset.index import Index
from ..storage.label_files import LabelRow

_KEYED_HASH = re.compile("[0-9a-f]{24}")


class People:
    def __init__(self, index: Index) -> None:
        self._index, self._erased = index, index.blocked()

    def any_erased(self, *names: str) -> bool:
        """Whether one of these subjects or objects was erased. A subject may be given by its keyed hash."""
        return bool(self._erased) and not self._erased.isdisjoint([*names, *map(self._index.keyed, names)])

    def names_erased(self, row: LabelRow) -> bool:
        return self.any_erased(row.fields.get("subject", ""), row.fields.get("donor", ""))

    def with_ids(self, labels: ImageLabels) -> ImageLabels:
        """`labels`, with the subject ids in place of the keyed hashes that `idpad restore` writes for them."""
        if not (_KEYED_HASH.fullmatch(labels.subject) or _KEYED_HASH.fullmatch(labels.donor)):
            return labels
        subject, donor = (self._ids.get(name, name) for name in (labels.subject, labels.donor))
        return labels._replace(subject=subject, donor=donor)

    @cached_property
    def _ids(self) -> dict[str, str]:
        return {self._index.keyed(name): name for name in self._index.people()}


def rescan_for_hashes(index: Index, labels: Iterable[ImageLabels]) -> None:
    """If the source names one of these people by a keyed hash, have the next run replace it with their id."""
    people = {name for each in labels for name in (each.subject, each.donor) if name}
    hashes = set(map(index.keyed, people))
    if hashes & people or index.source_names_any(hashes):
        index.rescan_source()
