"""`idpad score`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..errors import InputError
from ..progress import console
from .options import HERE, JsonOption, WorkspaceOption, open_workspace, say

if TYPE_CHECKING:
    from ..serving.model import Model, Result

LEAST_FOR_GPU = 64
"""For fewer images, starting PyTorch would take longer than a GPU saves."""


def score(
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", readable=False, help="Or videos, or folders.")],
    model: Annotated[str | None, typer.Option(metavar="ID", help="Any judged model. Default: the champion.")] = None,
    published: Annotated[str | None, typer.Option(metavar="URL", help="A storage.publish, in place of -w.")] = None,
    cropped: Annotated[bool, typer.Option("--cropped", help="Each image is the card alone.")] = False,
    document_type: Annotated[str | None, typer.Option(help="Adds this type's checks to the recognised type's.")] = None,
    best: Annotated[bool, typer.Option("--best-frame", help="The images are one clip: judge its best frame.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Draw where each card looks edited.")] = False,
    folder: Annotated[
        Path | None, typer.Option("--out", help="For the drawings. Default: one that erasure clears.")
    ] = None,
    workspace: WorkspaceOption = HERE,
    as_json: JsonOption = False,
) -> None:
    """Judge captures: bona_fide, attack, or no_response unless one card of a known type is found.

    Example: idpad score front.jpg --explain
    """
    from ..imaging.decoding import read_bytes
    from ..imaging.video import is_video
    from ..parallel import CORES, map_threads
    from ..registry.models import Registry
    from ..serving.model import Model
    from ..serving.model_store import ModelStore
    from ..stages.loading import pipeline_loader
    from ..storage.store import open_store

    if published:
        models, drawings = ModelStore(open_store(published)), folder
    else:
        opened = open_workspace(workspace)
        models, drawings = Registry(opened.registry), folder or opened.pictures / "explained"
    if explain and not drawings:
        raise InputError("With --published there is no workspace for the drawings. Name a folder with --out.")
    if not (model := model or models.champion()):
        if published:
            raise InputError(f"No champion is published at {models.store.url}. Check it against storage.publish.")
        raise InputError("There is no champion yet. Name a candidate with --model; `idpad history` lists them.")
    images = [file for path in images for file in _captures_in(path)]
    scored = 1 if best else len(images)
    loader = pipeline_loader(opened) if not published and scored >= LEAST_FOR_GPU else None
    loaded = Model(models.bundle(model), max(1, CORES // scored), loader)
    if document_type and document_type not in (known := loaded.cascade.config.document_types):
        console.print(
            f"This model knows no type {document_type!r}, only: {', '.join(known) or 'none'}.", style="yellow"
        )
    clip = None
    if best:
        clip = loaded.score_clip(list(map(_read_frame, images)), cropped, document_type)
        images = [images[clip[0]]] if len(images) > 1 else images

    def judge(path: Path) -> tuple[dict[str, Any], str]:
        try:
            content = read_bytes(path)
            frame, result = clip or loaded.score_clip([content], cropped, document_type)
        except InputError as error:
            return asdict(loaded.no_response(None, [])) | {"error": str(error)}, f"error: {error}"
        line, text = asdict(result), _describe(result)
        if is_video(content):
            line["frame"], text = frame, f"{text}; frame {frame}"
        if explain and drawings:
            line["explanation"] = drawing = _explain(loaded, content, frame, result, drawings, path)
            text += f"\n  {drawing or 'Nothing to draw: no card, or no border stage.'}"
        return line, text

    unreadable = 0
    for path, (line, text) in zip(images, list(map_threads(judge, images, "Scoring")), strict=True):
        unreadable += "error" in line
        say(as_json, {"path": path, **line}, f"{path}: {text}")
    if unreadable:
        raise typer.Exit(InputError.exit_status)


def _captures_in(path: Path) -> list[Path]:
    from ..imaging.headers import IMAGE_SUFFIXES
    from ..imaging.video import VIDEO_SUFFIXES

    if not path.is_dir():
        return [path]
    files = [file for file in path.rglob("[!.]*") if file.suffix.lower() in (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES)]
    if not (files := sorted(file for file in files if not file.is_dir())):
        raise InputError(f"{path} holds no file that is named as an image or a video. Name the files themselves.")
    return files


def _read_frame(path: Path) -> bytes:
    """With the file's name in any error."""
    from ..imaging.decoding import read_bytes
    from ..imaging.photo import Photo
    from ..imaging.video import is_video

    try:
        if not is_video(content := read_bytes(path)):
            Photo(content).overview()
    except InputError as error:
        raise InputError(f"{path}: {error}.") from None
    return content


def _describe(result: Result) -> str:
    advice = f"; retake advised: {', '.join(result.problems)}" if result.problems else ""
    if result.score is None:
        return f"no_response{advice}"
    species = f" ({result.species})" if result.species else ""
    return f"{result.decision}{species}, score {result.score:+.2f}, type {result.document_type}{advice}"


def _explain(model: Model, content: bytes, frame: int, result: Result, folder: Path, path: Path) -> Path | None:
    import numpy as np
    import PIL.Image

    from ..files import atomic_path, short_digest
    from ..imaging.photo import Photo
    from ..imaging.video import is_video, sample_frames
    from ..serving.explanation import draw_suspicion

    if not result.quad or not (border := model.cascade.config.networks.get("border")):
        return None
    photo = Photo(next(each for at, each in sample_frames(content) if at == frame) if is_video(content) else content)
    if (drawn := draw_suspicion(model.cascade, *photo.card(np.array(result.quad, np.float32), border.card))) is None:
        return None
    drawing = folder / f"{path.stem}-{short_digest(str(path.resolve()))[:6]}.png"
    with atomic_path(drawing) as scratch:
        PIL.Image.fromarray(drawn).save(scratch, "PNG")
    return drawing
