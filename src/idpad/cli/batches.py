"""Commands on quarantine and on whole batches."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .options import HERE, JsonOption, WorkspaceOption, open_workspace, out, print_json

if TYPE_CHECKING:
    from ..dataset.index import Index

BatchArgument = Annotated[str, typer.Argument(help="As `idpad batches` lists it.")]


def quarantine(
    recheck: Annotated[bool, typer.Option("--recheck", help="Validate it all again, by today's settings.")] = False,
    release: Annotated[str | None, typer.Option(metavar="BATCH", help="Take the good images of a held batch.")] = None,
    workspace: WorkspaceOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """List the images that were kept out, each with its reason, and the label rows that match no image.

    Example: idpad quarantine --recheck
    """
    from ..dataset.index import RELEASED, open_index
    from ..intake import batches

    if release:
        _revise(workspace, as_json, lambda index: batches.set_standing(index, release, RELEASED))
    elif recheck:
        _revise(workspace, as_json, batches.reopen_quarantine)
    else:
        with open_index(open_workspace(workspace)) as index:
            images, notices = batches.list_quarantine(index), batches.list_notices(index)
        if as_json:
            print_json({"quarantined": [image._asdict() for image in images], "notices": notices})
            return
        lines = [f"{image.path} (batch {image.batch}): {image.reason}" for image in images]
        out.print("\n".join(lines + notices) or "Quarantine is empty.")


def batches(workspace: WorkspaceOption = HERE, as_json: JsonOption = False) -> None:
    """List the batches: the images that arrived together, from one place.

    Example: idpad batches
    """
    from ..dataset.index import open_index
    from ..intake.batches import list_batches

    with open_index(open_workspace(workspace)) as index:
        found = list_batches(index)
    if as_json:
        print_json([batch._asdict() for batch in found])
        return
    for each in found:
        out.print(
            f"{each.batch:<15}{each.accepted:>8,} accepted{each.quarantined:>7,} quarantined  "
            f"{each.labels}  {each.standing}"
        )


def confirm(batch: BatchArgument, workspace: WorkspaceOption = HERE, as_json: JsonOption = False) -> None:
    """Vouch for a batch's labels, after the gate has doubted them.

    Example: idpad confirm 2027-01-02-3
    """
    from ..dataset.index import CONFIRMED
    from ..intake.batches import set_standing

    _revise(workspace, as_json, lambda index: set_standing(index, batch, CONFIRMED))


def withdraw(batch: BatchArgument, workspace: WorkspaceOption = HERE, as_json: JsonOption = False) -> None:
    """Take a batch out of the data set. Its images stay stored, and `idpad confirm` brings them back.

    Example: idpad withdraw 2027-01-02-3
    """
    from ..dataset.index import WITHDRAWN
    from ..intake.batches import set_standing

    _revise(workspace, as_json, lambda index: set_standing(index, batch, WITHDRAWN))


def relabel(
    batch: BatchArgument,
    label: Annotated[str, typer.Argument(help="The label of every image in it.")],
    workspace: WorkspaceOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Give a whole batch another label, without touching the source.

    Example: idpad relabel 2027-01-02-3 print
    """
    from ..intake import batches
    from ..intake.claims import ClaimReader

    known = ClaimReader(open_workspace(workspace).settings).label(label)
    _revise(workspace, as_json, lambda index: batches.relabel(index, batch, known))


def _revise(workspace: Path, as_json: bool, change: Callable[["Index"], None]) -> None:
    from ..operations.revision import revise

    tally, data_version, gained = revise(open_workspace(workspace), change)
    if as_json:
        print_json({**asdict(tally), "data_version": data_version, "images_gained": gained})
    else:
        difference = f"{abs(gained):,} {'fewer' if gained < 0 else 'more'}"
        out.print("\n".join([*tally.held, "Done."]))
        out.print(f"The data set has {difference} images. Its version is {data_version or 'none'}.")
