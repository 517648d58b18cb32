"""Copies the champion to storage.publish, where servers read it."""

from ..errors import IdpadError
from ..registry.models import Registry
from ..serving.bundle import CONTENTS
from ..serving.model_store import POINTER, SHARED_FILES, ModelStore, Pointer, contents_key, file_key
from ..storage.store import read_if_present
from ..workspace import Workspace
from .state import Published


def publish(workspace: Workspace) -> None:
    """Write the champion's bundle, unless it is there undamaged, and then the pointer, conditionally."""
    registry = Registry(workspace.registry)
    with registry.locked():
        if not (pointer := registry.pointer()):
            return
        target = ModelStore(workspace.store(workspace.settings.storage.publish))
        content, live = target.read_pointer()
        if live and live != pointer:
            _refuse_to_undo(registry, target, live, pointer)
        tags = _put_model(registry, target, pointer.model, Published.read(workspace))
        if live != pointer:
            target.store.replace(POINTER, pointer.model_dump_json().encode(), content)
        Published(**dict(pointer), target=target.store.url, tags=tags).write(workspace)


def is_published(workspace: Workspace) -> bool:
    """Whether the champion was the last model published. It does not use the network."""
    published = Published.read(workspace)
    return Registry(workspace.registry).pointer() == (published and Pointer(**dict(published)))


def _put_model(registry: Registry, target: ModelStore, model: str, last: Published | None) -> dict[str, str]:
    """Return the tags of the model's files. A file is read only if it is new or its tag has changed."""
    known = last.tags if last and last.target == target.store.url else {}
    tags = _tags(target, model)
    intact = {key for key, tag in known.items() if tags.get(key) == tag}
    if contents_key(model) in intact and intact == known.keys():
        return known
    target.put(registry.bundle(model), intact)
    contents, tags = target.contents(model), _tags(target, model)
    keys = [file_key(contents, name) for name in [*contents.checksums, CONTENTS]]
    return {key: tags[key] for key in keys} if tags.keys() >= set(keys) else {}


def _tags(target: ModelStore, model: str) -> dict[str, str]:
    return {
        each.key: each.tag for prefix in (SHARED_FILES, f"models/{model}/") for each in target.store.entries(prefix)
    }


def _refuse_to_undo(registry: Registry, target: ModelStore, live: Pointer, ours: Pointer) -> None:
    """Raise if the live pointer is another workspace's decision. One that names no stored bundle is just damaged."""
    history = {(entry.champion, entry.time) for entry in registry.ledger.champion_history()}
    if live.model not in {model for model, _ in history}:
        foreign = read_if_present(target.store, contents_key(live.model)) is not None
        cause = "which this workspace never promoted"
    else:
        foreign = live.model != ours.model and (live.model, live.since) not in history
        cause = "which another workspace put there"
    if foreign:
        raise IdpadError(
            f"{target.store.url} serves model {live.model}, {cause}, so it was left as it is. "
            f"Change storage.publish, or delete {POINTER} there to take over."
        )
