"""What dvc.yaml runs. The working folder is the workspace."""

import os
import sys
from typing import Literal

import typer

from .options import HERE, open_workspace

app = typer.Typer(help="One stage of dvc.yaml. Example: dvc repro")


@app.command()
def segment() -> None:
    from ..stages.segment import segment

    segment(open_workspace(HERE))


@app.command()
def train(name: Literal["border", "source", "prototypes"]) -> None:
    workspace = open_workspace(HERE)
    # An episode's prototypes need all of its images in one place, so that network trains in one process.
    if (options := workspace.settings.compute.torchrun) and name != "prototypes" and "RANK" not in os.environ:
        launcher = [sys.executable, "-P", "-m", "torch.distributed.run"]
        os.execv(sys.executable, [*launcher, *options, "--no-python", "idpad", "stage", "train", name])

    from ..detection.distributed import process_group
    from ..stages.train import train

    with process_group():
        train(workspace, name)


@app.command()
def calibrate() -> None:
    from ..stages.calibrate import calibrate

    calibrate(open_workspace(HERE))


@app.command()
def export() -> None:
    from ..stages.export import export

    export(open_workspace(HERE))


@app.command()
def evaluate() -> None:
    from ..stages.evaluate import evaluate

    evaluate(open_workspace(HERE))
