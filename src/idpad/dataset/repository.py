"""A workspace's git and DVC, driven through their commands."""

import os
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from ruamel.yaml import YAML

from ..errors import IdpadError
from ..lifeline import tethered

# The workspace's history is a record, written by a program: no hook, signature or personal identity applies.
_GIT = (
    "git",
    "-c",
    "core.hooksPath=/dev/null",
    "-c",
    "commit.gpgSign=false",
    "-c",
    "tag.gpgSign=false",
    "-c",
    "gc.autoDetach=false",
)
_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "idpad"), ("EMAIL", "idpad@localhost"))
}
TAG_PREFIX = "data-"
OWN_FILES = (
    ".dvc/config",
    ".dvc/.gitignore",
    ".dvcignore",
    ".gitignore",
    "params.yaml",
    "dvc.yaml",
    "dvc.lock",
    "data/catalog.parquet.dvc",
    "data/packs/*.dvc",
    "manifests.dvc",
    "candidate/metrics.json",
    "candidate/det.csv",
)


class Repository:
    def __init__(self, root: Path) -> None:
        self.root = root

    def git(self, *arguments: str) -> str:
        return self._run([*_GIT, *arguments], f"git {arguments[0]}")

    def dvc(self, *arguments: str) -> str:
        return self._run([sys.executable, "-m", "dvc", *arguments], f"dvc {arguments[0]}")

    def reproduce(self, stage: str) -> None:
        """Run one stage if it is stale. Its progress and its errors go straight to standard error."""
        command = [sys.executable, "-m", "dvc", "repro", "--quiet", "--single-item", "--no-run-cache", stage]
        with tethered(command, cwd=self.root, env=_environment(), stdout=sys.__stderr__) as child:
            if child.wait():
                raise IdpadError(f"The stage {stage} failed, as printed above. `dvc repro {stage}` repeats it.")

    def paths(self, *options: str) -> list[str]:
        return [path for path in self.git("ls-files", "-z", *options).split("\0") if path]

    def commit(self, message: str) -> None:
        """Commit idpad's own files, if any changed. Whatever else the user has staged stays staged."""
        status = self.git("status", "-z", "--no-renames", "--untracked-files=all", "--", *OWN_FILES)
        changed = [entry[3:] for entry in status.split("\0") if entry]
        if changed:
            self.git("update-index", "--add", "--remove", "--", *changed)
            self.git("commit", "--quiet", "--message", message, "--", *changed)

    def _run(self, command: Sequence[str], name: str) -> str:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with tethered(command, cwd=self.root, env=_environment(), **pipes) as child:
            output, errors = child.communicate()
        if child.returncode:
            raise IdpadError(f"`{name}` failed in {self.root}: {(errors or output).strip()[-2000:]}")
        return output


def tracked_md5(pointer: Path) -> str:
    return YAML(typ="safe").load(pointer)["outs"][0]["md5"]


def object_key(md5: str) -> str:
    """Where DVC keeps an object, in its cache and on a remote."""
    return f"files/md5/{md5[:2]}/{md5[2:]}"


def _environment() -> dict[str, str]:
    # dvc.yaml calls `idpad`, which must be this one even if its environment is not activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    outer = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    # Training threads that spin while they wait run ten times slower as soon as anything else wants a core.
    polite = {"GOMP_SPINCOUNT": "10000"}
    return (
        polite | {name: value for name, value in os.environ.items() if name not in outer} | _IDENTITY | {"PATH": path}
    )
