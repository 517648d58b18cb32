"""Run state: the small JSON files in .idpad/. None holds personal data."""

from datetime import UTC, datetime, timedelta
from typing import ClassVar, NamedTuple, Self
from uuid import UUID
from zoneinfo import ZoneInfo

from cronsim import CronSim
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from ..files import write_atomically
from ..serving.model_store import Pointer
from ..settings import Timetable
from ..workspace import Workspace

GRACE = timedelta(minutes=30)
WAITING = "{:,} images wait, because they or their label file cannot be read. `idpad quarantine` says why."


def now() -> datetime:
    return datetime.now(UTC)


class StateFile(BaseModel):
    file: ClassVar[str]

    @classmethod
    def read(cls, workspace: Workspace) -> Self | None:
        """None if the file is missing or damaged. Each can be lost without harm."""
        try:
            return cls.model_validate_json((workspace.private / cls.file).read_bytes())
        except FileNotFoundError, ValidationError:
            return None

    def write(self, workspace: Workspace) -> None:
        write_atomically(workspace.private / self.file, self.model_dump_json().encode())


class LastRun(StateFile):
    file = "last_run.json"
    started: AwareDatetime = Field(default_factory=now)
    flow_run: UUID | None = None
    outcome: str = "running"
    """Or a verdict, or "failed"."""
    error: str | None = None
    waiting: int = 0


class Scheduled(StateFile, Timetable):
    file = "schedule.json"
    since: AwareDatetime = Field(default_factory=now)

    def next_after(self, time: datetime) -> datetime:
        return next(CronSim(self.cron, time.astimezone(ZoneInfo(self.time_zone))))

    def missed(self, last: LastRun | None) -> datetime | None:
        """When a run should have started, if none has since."""
        due = self.next_after(max(self.since, last.started) if last else self.since)
        return due if due + GRACE < now() else None


class RemovedImages(StateFile):
    """How many of the champion's training images are gone. Stored, because counting them is too slow for `status`."""

    file = "taint.json"
    model: str
    data_version: str
    images: int


class TypeDrift(BaseModel):
    document_type: str
    captures: int
    refused: float
    """The share not accepted, non-responses included."""
    expected: float | None
    """The same among the type's bona fide test images."""
    shift: float | None
    """The Kolmogorov-Smirnov distance between the two sets of scores."""
    drifted: bool


class Drift(StateFile):
    file = "drift.json"
    model: str
    types: list[TypeDrift]

    @property
    def drifted(self) -> list[str]:
        return [each.document_type for each in self.types if each.drifted]


class RemoteFile(NamedTuple):
    tag: str
    md5: str


class Pushed(StateFile):
    """What the remote was last given."""

    file = "pushed.json"
    time: datetime | None = None
    remote: str = ""
    commit: str = ""
    index_changes: int = -1
    index_changes_sent: int | None = None
    """Written before each upload of the index, so that an interrupted push is not taken for another workspace's."""
    files: dict[str, RemoteFile] = {}
    """By key. A file whose tag still matches is known to be intact."""


class Published(StateFile, Pointer):
    """The champion pointer that the publishing target was last given."""

    file = "published.json"
    target: str = ""
    tags: dict[str, str] = {}
    """Of the bundle's files there, by key. A file whose tag still matches is known to be intact."""


class Verified(StateFile):
    """The size and change time of each stored file when its checksum was last verified."""

    file = "verified.json"
    stamps: dict[str, list[int]] = {}


class ChampionLimits(StateFile):
    """Whether the champion is definitely over a limit. Stored, because scoring it is too slow for `status`."""

    file = "champion_limits.json"
    model: str
    inputs: str
    """A digest of the data and settings that it was measured with."""
    warning: str | None
