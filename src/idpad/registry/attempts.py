"""The same data and settings get no second try, or chance alone would pass the gate in the end."""

from .. import __version__
from ..dataset.catalog import read_catalog
from ..files import sha256, short_digest
from ..segmentation.starter import STARTER
from ..settings import MODEL_SECTIONS
from ..workspace import Workspace
from .ledger import Entry
from .models import Registry


def attempt_of(workspace: Workspace, data_version: str) -> str:
    settings = workspace.settings.model_dump(mode="json", include={*MODEL_SECTIONS, "evaluation", "gate"})
    return short_digest([data_version, settings, sha256(STARTER.read_bytes()), __version__])


def terms_of(workspace: Workspace) -> str:
    pinned = read_catalog(workspace.catalog).query("pinned").index
    return short_digest([workspace.settings.gate.model_dump(mode="json"), pinned.tolist()])


def earlier_verdict(workspace: Workspace, data_version: str, full: bool) -> Entry | None:
    """The entry that has settled this attempt already, if there is one."""
    registry, attempt = Registry(workspace.registry), attempt_of(workspace, data_version)
    champion = registry.champion()
    same = [entry for entry in registry.ledger.entries() if entry.attempt == attempt and (entry.full or not full)]
    if not same:
        return None
    # Withdrawing a batch can bring back an old data version, with a champion that learnt from the batch.
    if champion and same[-1].champion != champion and len(registry.disowned(champion, read_catalog(workspace.catalog))):
        return None
    return same[-1]
