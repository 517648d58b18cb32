"""What dvc.yaml runs."""

from typing import Annotated

import typer

from .options import HERE, WorkspaceOption, open_workspace


def stage(words: Annotated[list[str], typer.Argument(metavar="STAGE")], workspace: WorkspaceOption = HERE) -> None:
    """Run one stage of dvc.yaml, as `dvc repro` does. Example: idpad stage train border"""
    from ..stages.commands import run_command

    run_command(open_workspace(workspace), words)
