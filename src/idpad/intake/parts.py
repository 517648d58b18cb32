"""A listing in parts that can be surveyed apart, so that a night looks only at those that changed."""

from collections import defaultdict
from collections.abc import Iterable

from ..stores.store import Entry
from .label_files import folder_of, is_label_file, path_key


def split_listing(entries: Iterable[Entry]) -> list[list[Entry]]:
    """Each topmost folder that has a label file, with all that lies below it, and every other folder by itself.

    A label file speaks only for what lies under its own folder, and a sidecar for its neighbour.
    """
    by_folder: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        # A backslash divides folders too, once a path is compared.
        by_folder[entry.key[: max(entry.key.rfind("/"), entry.key.rfind("\\")) + 1]].append(entry)
    compared = {folder: folder_of(path_key(folder + "file")) for folder in by_folder}
    labelled = {compared[folder] for folder, own in by_folder.items() if any(is_label_file(e.key) for e in own)}
    parts: dict[str, list[Entry]] = defaultdict(list)
    for folder, own in by_folder.items():
        path = compared[folder]
        above = [path[: end + 1] for end in range(-1, len(path)) if end < 0 or path[end] == "/"]
        parts[next((each for each in above if each in labelled), path)] += own
    return list(parts.values())
