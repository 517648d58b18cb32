"""Runs DVC in a workspace, unaffected by the user's global and system settings."""

import logging
import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any

from configobj import ConfigObj, ConfigObjError

from ..errors import IdpadError
from ..files import write_atomically

# With links, a kill or a damaged cache would change the workspace's own files. Git is left to `storage.git`.
_OVERRIDES = {"cache": {"type": "copy"}, "core": {"no_scm": True}}


class Dvc:
    """`site_cache` is a private folder for DVC's own record of file hashes."""

    def __init__(self, root: Path, site_cache: Path) -> None:
        self.root, self._site_cache, self._config = root, site_cache, root / ".dvc/config"

    def configure(self, remote_url: str) -> None:
        """Write the settings that make a `dvc` command run by hand use the same cache and remote as idpad."""
        config = _read_config(self._config)
        before = config.dict()
        config.setdefault("core", {}).setdefault("remote", "idpad")
        config["core"].update({"analytics": "False", "check_update": "False"})
        config.setdefault("cache", {}).setdefault("dir", "cache")
        config["cache"].setdefault("type", "copy")
        config.setdefault('remote "idpad"', {})["url"] = remote_url
        if config.dict() != before:
            write_atomically(self._config, "\n".join([*config.write(), ""]).encode())

    @property
    def cache(self) -> Path:
        named = map(_cache_named_in, [self._config.with_name("config.local"), self._config])
        return next(filter(None, named), self.root / ".dvc/cache")

    @property
    def shares_cache(self) -> bool:
        """Whether other projects may use the cache."""
        return self.root not in self.cache.resolve().parents

    def caches(self) -> set[Path]:
        """Every cache that may hold idpad's objects: 0.1.0 followed the user's global and system settings."""
        from dvc.dirs import global_config_dir, system_config_dir

        named = (_cache_named_in(Path(folder, "config")) for folder in (global_config_dir(), system_config_dir()))
        return {self.cache, self.root / ".dvc/cache", *filter(None, named)}

    def add(self, *paths: Path) -> None:
        with self._open("add") as repo:
            # Relinking would remove each file and copy it back, and a kill in between would lose it.
            repo.add([str(path.relative_to(self.root)) for path in paths], relink=False)

    def is_stale(self, target: str) -> bool:
        """Whether a stage's dependencies, settings or outputs, or a .dvc file's content, have changed."""
        with self._open("status") as repo:
            stage = repo.stage.get_target(target)
            stage.frozen = False  # DVC does not look at a frozen stage's dependencies.
            with repo.lock:
                return bool(stage.status())

    def remove_outputs(self, stage: str) -> None:
        with self._open("repro") as repo, repo.lock:
            repo.stage.get_target(stage).remove_outs(force=True)

    def commit(self, stage: str) -> None:
        with self._open("commit") as repo:
            repo.stage_cache.save = lambda stage: None  # The run cache is never read, and would only grow.
            repo.commit(stage, force=True, relink=False)

    def objects_in_use(self) -> set[str]:
        """The MD5 of all that the workspace's .dvc files and stages refer to, the user's included."""
        with self._open("status") as repo:
            return {each.value for objects in repo.used_objs(force=True).values() for each in objects}

    @contextmanager
    def _open(self, action: str) -> Iterator[Any]:
        from dvc.exceptions import DvcException  # A run with nothing new never needs DVC.
        from dvc.repo import Repo

        for name in ("dvc", "dvc_data", "dvc_objects"):
            logging.getLogger(name).setLevel(logging.ERROR)
        folders = dict.fromkeys(
            ["DVC_GLOBAL_CONFIG_DIR", "DVC_SYSTEM_CONFIG_DIR", "DVC_SITE_CACHE_DIR"], str(self._site_cache)
        )
        try:
            # DVC resolves its targets against the working folder.
            with _environment(folders), chdir(self.root), Repo(str(self.root), config=_OVERRIDES) as repo:
                yield repo
        except DvcException as error:
            raise IdpadError(
                f"`dvc {action}` failed: {error}. If a file of DVC's is damaged, `git checkout -- FILE` restores it."
            ) from error


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


def _read_config(path: Path) -> ConfigObj:
    try:
        return ConfigObj(path.read_text().splitlines() if path.exists() else [], indent_type="    ")
    except ConfigObjError, UnicodeDecodeError:
        raise IdpadError(f"{path} is not a valid DVC configuration. Fix it, or delete it.") from None


def _cache_named_in(config: Path) -> Path | None:
    folder = _read_config(config).get("cache", {}).get("dir")
    return folder and (config.parent / Path(folder).expanduser()).resolve()
