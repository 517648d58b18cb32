"""Erases a person, or chosen images, from the workspace, the remote and the verdict log.

An erasure commits in one transaction of the index. If it is interrupted after that, the next command that changes
the workspace finishes it.
"""

from contextlib import suppress

from ..dataset.catalog import read_catalog
from ..dataset.index import Index, open_index
from ..dataset.index.erasures import IMAGES_TO_REMOVE, OBJECTS_TO_PURGE, PURGED_OBJECTS, Erasure, Selection
from ..dataset.similarity import near_duplicate_pairs
from ..errors import InputError
from ..ingest.erased import hash_captures
from ..ingest.relocation import follow_source
from ..progress import console
from ..registry.ledger import Entry
from ..registry.models import Registry
from ..storage.dvc_objects import object_key
from ..storage.store import StoreError
from ..workspace import Workspace
from . import backup
from .alerts import alert
from .ingestion import record_version
from .log_upkeep import erase_from_verdict_log, logged_images
from .ownership import INDEX
from .personal_data import remove_local_copies
from .stored_files import PREFIX


def select(workspace: Workspace, index: Index, selection: Selection) -> Erasure:
    intake = workspace.settings.intake
    with suppress(StoreError):  # A source that is down must not hold up an erasure.
        source = workspace.store(workspace.settings.storage.source)
        follow_source(index, source.url, source.entries())
    found = index.find_files(selection)
    objects, images = {name for name, _ in found}, {image for _, image in found if image}
    unlabelled = index.unlabelled_references()
    if selection.image and not images:
        chosen = [file for file in unlabelled if selection.size in (None, file.size)]
    else:
        chosen = [file for file in unlabelled if file.name in objects]
    hashes = hash_captures(chosen, intake.threads)
    images |= {image for image in hashes.values() if image.startswith(selection.image or "")}
    if selection.image and not images:
        images = logged_images(workspace, selection.image)
    if selection.image and not images and len(hashes) < len(chosen):
        raise InputError(
            f"No image has this hash, but {len(chosen) - len(hashes)} unlabelled captures could not be read to "
            "compare them. Check the access to the source, or name the capture with --key."
        )
    if selection.image and len(images) > 1:
        raise InputError(f"{len(images)} images have a hash that starts so. Give more of it.")
    if selection.subject:
        # The same capture, saved again without a subject, shows the same person.
        catalog = read_catalog(workspace.catalog)
        compared = catalog[catalog.index.isin(images) | (catalog["subject"] == "")]
        pairs = compared.index.to_numpy()[near_duplicate_pairs(compared["signature"].tolist())]
        images |= {image for pair in pairs.tolist() if images.intersection(pair) for image in pair}
    # The same bytes may also lie somewhere without a label.
    sizes = index.sizes_of(images) | {file.size for file in chosen if hashes.get(file.name) in images}
    unread = [file for file in unlabelled if file.size in sizes and file.name not in hashes]
    hashed = {name for name, image in (hashes | hash_captures(unread, intake.threads)).items() if image in images}
    erasure = index.erasure_of(selection.subject, images, objects | hashed, hashed)
    return erasure._replace(unread=sum(file.name in objects and file.name not in hashes for file in chosen))


def models_trained_on(workspace: Workspace, images: set[str]) -> list[str]:
    registry = Registry(workspace.registry)
    models = dict.fromkeys(entry.model for entry in registry.ledger.entries() if entry.model)
    return [model for model in models if registry.training_images(model).index.isin(images).any()]


def finish_erasure(workspace: Workspace) -> None:
    """Do what a committed erasure still needs. Every step may safely be done twice."""
    with open_index(workspace.index) as index:
        if (images := index.to_do(IMAGES_TO_REMOVE)) is not None:
            _erase_locally(workspace, index, images)
        if index.to_do(OBJECTS_TO_PURGE) is None:
            return
        with suppress(backup.LostPacksError):  # It must not hold up the purge. The last push reports it.
            backup.push(workspace)
        remote = workspace.remote
        names, failures = index.to_do(OBJECTS_TO_PURGE) or set(), []
        for name in names:
            try:
                remote.purge(object_key(name))
            except StoreError as error:  # The others are still deleted, as far as the store allows.
                failures.append(error)
        if failures:
            raise failures[0]
        remote.purge_history(INDEX)
        for prefix in ("files/", PREFIX):
            remote.purge_unfinished(prefix)
        erase_from_verdict_log(workspace, index)
        with index:
            index.add_to_do(PURGED_OBJECTS, names)
            index.set_fact(OBJECTS_TO_PURGE, None)
    backup.push(workspace)


def resume_erasure(workspace: Workspace) -> None:
    """A remote that refuses the purge must not also stop the training of a model without those images."""
    try:
        finish_erasure(workspace)
    except StoreError as error:
        message = f"An erasure is still to be purged from the remote or the log, and will be tried again. {error}"
        console.print(message, style="yellow")
        alert(workspace, "erasure_unfinished", message, {})


def _erase_locally(workspace: Workspace, index: Index, images: set[str]) -> None:
    try:
        remove_local_copies(workspace, index, images)
        with index:
            index.mark_catalog_stale()
        data_version = record_version(workspace, index)
    finally:  # Also if a dropped pack cannot be read, the packs that were replaced leave this disk.
        for cache in workspace.dvc.caches():
            for name in index.to_do(OBJECTS_TO_PURGE) or ():
                (cache / object_key(name)).unlink(missing_ok=True)
    registry, trained = Registry(workspace.registry), ", ".join(models_trained_on(workspace, images)) or "none"
    reasons = [f"Images erased: {len(images)}. Models that trained on them: {trained}."]
    with registry.locked():
        entry = Entry(event="erased", champion=registry.champion(), data_version=data_version, reasons=reasons)
        if not any(last.model_copy(update={"time": entry.time}) == entry for last in registry.ledger.entries()[-1:]):
            registry.record(entry)
    index.overwrite_deleted_rows()
    with index:
        index.set_fact(IMAGES_TO_REMOVE, None)
