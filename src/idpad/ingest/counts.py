"""What became of the images of one run or one `idpad add`."""

from dataclasses import dataclass, field


@dataclass
class IngestCounts:
    accepted: int = 0
    duplicates: int = 0
    corrected: int = 0
    quarantined: int = 0
    unlabelled: int = 0
    waiting: int = 0
    """They or their label file could not be read. The next run tries again."""
    room_needed: int = 0
    """The bytes of disk for those of them that did not fit."""
    erased: int = 0
    notices: int = 0
    batches: list[str] = field(default_factory=list)
    held: list[str] = field(default_factory=list)
    """A message for each batch that is held whole."""
