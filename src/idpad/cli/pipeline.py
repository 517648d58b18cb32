"""Making a workspace, and running its pipeline once or on a schedule."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from .flows import orchestrated
from .options import HERE, JsonOption, WorkspaceOption, YesOption, confirm, open_workspace, say
from .summaries import finish


def init(
    folder: Annotated[Path | None, typer.Argument(metavar="DIR", help="Where to make it. Default: -w.")] = None,
    source: Annotated[str | None, typer.Option(metavar="URL", help="Where images arrive.")] = None,
    remote: Annotated[str | None, typer.Option(metavar="URL", help="The DVC remote and backup.")] = None,
    publish: Annotated[str | None, typer.Option(metavar="URL", help="Where champions go.")] = None,
    preset: Annotated[
        Literal["default", "small", "fast", "large", "fine_tune", "paper"], typer.Option(help="Starting settings.")
    ] = "default",
    workspace: WorkspaceOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Make a workspace. Each URL is s3://bucket/prefix or a folder, and defaults to a folder inside it.

    Example: idpad init pad --source s3://captures/cards --remote s3://pad/dvc
    """
    from ..operations.creation import create_workspace

    given = {"source": source, "remote": remote, "publish": publish}
    made = create_workspace(folder or workspace, {key: url for key, url in given.items() if url}, preset)
    storage = {key: str(made.folder_of(url) or url) for key, url in made.settings.storage}
    text = f"Made the workspace {made.root}. Its settings are in params.yaml.\n"
    text += f"Put labelled images under {storage['source']}, then: idpad run -w {folder or workspace}"
    say(as_json, {"workspace": made.root, "preset": preset, **storage}, text)


def run(
    full: Annotated[bool, typer.Option("--full", help="Train from pretrained weights, not from the champion.")] = False,
    workspace: WorkspaceOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Ingest, validate, version, train and gate once, and promote the candidate if it passes.

    Exits with 3 if the gate holds the candidate back. Example: idpad run -w pad
    """
    root = open_workspace(workspace).root
    with orchestrated():
        from ..flows.run import run as run_flow

        summary = run_flow(root, full)
    assert summary
    finish(summary, as_json)


def register(
    model: Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="Takes uint8 RGB, and scores bona fide higher.")],
    whole_image: Annotated[bool, typer.Option("--whole-image", help="Give it the capture, not the card.")] = False,
    trained_on: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV file whose `subject` column names who it learnt from.")
    ] = None,
    workspace: WorkspaceOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Calibrate and gate your own model, and promote it if it passes.

    Exits with 3 if the gate holds it back. Example: idpad register ours.onnx --trained-on train.csv
    """
    from ..detection.registered import read_model
    from ..operations.trained_on import read_subjects
    from ..stages.registration import OwnModel

    opened = open_workspace(workspace)
    own, subjects = OwnModel(*read_model(model), whole_image), read_subjects(trained_on, opened) if trained_on else None
    with orchestrated():
        from ..flows.register import register as register_flow

        summary = register_flow(opened.root, own, subjects)
    finish(summary, as_json)


def plan(workspace: WorkspaceOption = HERE, as_json: JsonOption = False) -> None:
    """Ingest, and train a baseline for `dvc exp run`, without the gate and without reading a held-out subject.

    Example: idpad plan
    """
    root = open_workspace(workspace).root
    with orchestrated():
        from ..flows.plan import plan as plan_flow

        data_version = plan_flow(root)
    text = f"The baseline of data version {data_version} is trained. In {root}, try: dvc exp run -S source.penalty=1"
    say(as_json, {"data_version": data_version}, text)


def schedule(
    cron: Annotated[str | None, typer.Option(metavar="EXPR", help="In place of schedule.cron.")] = None,
    time_zone: Annotated[str | None, typer.Option(help="In place of schedule.time_zone.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Of the loopback server, if none is configured.")] = 4200,
    stop: Annotated[bool, typer.Option("--forget", help="Have `idpad status` stop expecting runs, and exit.")] = False,
    workspace: WorkspaceOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Run unattended, until stopped. It uses the configured Prefect server or Cloud, or starts a server.

    Example: idpad schedule --cron "30 1 * * *" --time-zone America/Santiago
    """
    from ..operations.state import Scheduled, now
    from ..settings import settings_with

    opened = open_workspace(workspace)
    if stop:
        (opened.private / Scheduled.file).unlink(missing_ok=True)
        say(as_json, {"next_run": None}, "No further runs are expected.")
        return
    usual = opened.settings.schedule
    chosen = {"cron": cron or usual.cron, "time_zone": time_zone or usual.time_zone}
    settings_with({"schedule": chosen}, "The schedule")
    with opened.scheduling():
        from ..flows.schedule import check_prefect_agrees, supervise

        scheduled = Scheduled.model_validate(chosen)
        check_prefect_agrees(scheduled)
        scheduled.write(opened)
        first = scheduled.next_after(now())
        say(
            as_json,
            {**chosen, "next_run": first.isoformat()},
            f"Next run: {first:%Y-%m-%d %H:%M %Z}. Ctrl-C stops the schedule.",
        )
        supervise(opened, port)


def recover(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    remote: Annotated[str, typer.Option(metavar="URL", help="The lost workspace's storage.remote.")],
    yes: YesOption = False,
    workspace: WorkspaceOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Rebuild a lost workspace from its remote: history, images, index, models and ledger.

    Example: idpad recover pad --remote s3://pad/dvc
    """
    from ..operations.recovery import recover as rebuild
    from ..registry.models import Registry

    def ask(live: Path | None) -> None:
        # A workspace on another machine cannot be seen from here, so a person is asked, and a script goes on.
        if live or sys.stdin.isatty():
            old = f"The workspace {live} still uses this remote. It" if live else "If the old workspace still runs, it"
            confirm(f"{old} will no longer be able to push or publish. Take over?", yes)

    rebuilt = rebuild(folder, remote, ask)
    champion = Registry(rebuilt.registry).champion()
    say(
        as_json,
        {"workspace": rebuilt.root, "champion": champion},
        f"Recovered {rebuilt.root}. Champion: {champion or 'none'}.",
    )
