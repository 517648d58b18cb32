"""The commands of dvc.yaml, by their words. Each stage imports its libraries only when it has to run."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module

from ..dataset.tracking import Tracking
from ..errors import InputError
from ..vocabulary import STAGES
from ..workspace import Workspace

COMMANDS = [("segment",), *(("train", name) for name in STAGES), ("calibrate",), ("export",), ("evaluate",)]


def run_command(workspace: Workspace, words: Sequence[str]) -> None:
    if tuple(words) not in COMMANDS:
        raise InputError(f"The stages are: {', '.join(map(' '.join, COMMANDS))}.")
    if _needs_torchrun(workspace, words):
        launcher = [sys.executable, "-P", "-m", "torch.distributed.run", *workspace.settings.compute.torchrun]
        os.execv(sys.executable, [*launcher, "--no-python", "idpad", "stage", *words])
    name, *arguments = words
    getattr(import_module(f".{name}", __package__), name)(workspace, *arguments)


def bring_up_to_date(workspace: Workspace, stage: str) -> None:
    """`dvc repro` of one stage, but in this process: seven others would each spend seconds on imports."""
    tracking = Tracking(workspace.root)
    if (command := tracking.stale_command(stage)) is None:
        return
    words = command.removeprefix("idpad stage ").split()
    if tuple(words) not in COMMANDS or _needs_torchrun(workspace, words):
        tracking.reproduce(stage)
        return
    tracking.remove_outputs(stage)
    run_command(workspace, words)
    tracking.commit(stage)


def _needs_torchrun(workspace: Workspace, words: Sequence[str]) -> bool:
    # An episode's prototypes need all of its images in one place, so that network trains in one process.
    shared = words[0] == "train" and words[1] != "prototypes"
    return shared and bool(workspace.settings.compute.torchrun) and "RANK" not in os.environ
