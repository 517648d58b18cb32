"""A workspace's paths, settings and locks."""

from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from .errors import IdpadError, InputError
from .settings import Settings, load_settings
from .storage.dvc import Dvc
from .storage.git import Git
from .storage.store import Store, is_s3, open_store


class BusyError(IdpadError):
    pass


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root = root.resolve()
        self.params = root / "params.yaml"
        # Tracked by DVC.
        self.catalog = root / "data/catalog.parquet"
        self.packs = root / "data/packs"
        self.manifests = root / "manifests"
        self.candidate = root / "candidate"
        # Outside git and DVC, copied to the remote.
        self.registry = root / "registry"
        self.reports = root / "reports"
        # Personal, and erasable.
        self.private = root / ".idpad"
        self.index = self.private / "index.sqlite"
        self.spool = self.private / "spool"
        self.cache = self.private / "cache"
        self.results = self.private / "results"
        self.capture_results = self.private / "capture_results"
        self.unpushed = self.private / "unpushed"
        self.pictures = self.private / "pictures"
        self.dvc_site_cache = self.private / "dvc"
        self.dvc, self.git = Dvc(root, self.dvc_site_cache), Git(root)

    @classmethod
    def open(cls, root: Path) -> Workspace:
        workspace = cls(root)
        if not (workspace.index.exists() or (workspace.params.is_file() and (workspace.root / ".dvc").is_dir())):
            raise InputError(
                f"{workspace.root} is not a workspace. Make one with `idpad init DIR`, or name one with -w."
            )
        return workspace

    @cached_property
    def settings(self) -> Settings:
        return self.check_storage(load_settings(self.params))

    def check_storage(self, settings: Settings) -> Settings:
        source, *others = (f"{self.folder_of(url) or url.rstrip('/')}/" for _, url in settings.storage)
        for name, place in zip(
            ("storage.remote", "storage.publish", "the workspace"), [*others, f"{self.root}/"], strict=True
        ):
            if place.startswith(source):
                raise InputError(
                    f"params.yaml: {name} lies inside storage.source, and would be ingested. Move one of them."
                )
        return settings

    def store(self, location: str) -> Store:
        return open_store(location, self.root, self.settings.intake.threads)

    @cached_property
    def remote(self) -> Store:
        return self.store(self.settings.storage.remote)

    @property
    def weights(self) -> Path | None:
        return self.folder_of(self.settings.training.weights) if self.settings.training.weights else None

    def folder_of(self, location: str) -> Path | None:
        return None if is_s3(location) else (self.root / Path(location).expanduser()).resolve()

    def is_locked(self) -> bool:
        try:
            with FileLock(self.private / "lock").acquire(blocking=False):
                return False
        except Timeout:
            return True

    def locked(self, wait_seconds: float = 1) -> AbstractContextManager[object]:
        """One writer at a time. The system frees the lock when its holder dies, however it dies."""
        return self._hold("lock", "Another idpad command is changing this workspace. Wait for it to end.", wait_seconds)

    def scheduling(self) -> AbstractContextManager[object]:
        return self._hold("schedule.lock", "`idpad schedule` is running for this workspace already.")

    def _hold(self, name: str, refusal: str, wait_seconds: float = 1) -> AbstractContextManager[object]:
        self.private.mkdir(mode=0o700, exist_ok=True)
        try:
            return FileLock(self.private / name).acquire(timeout=wait_seconds)
        except Timeout:
            raise BusyError(refusal) from None
