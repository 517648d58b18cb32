"""Making a workspace."""

import io
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from ..dataset.index import create_index
from ..errors import InputError
from ..files import write_atomically
from ..settings import DEFAULTS, read_preset, settings_with
from ..stages.graph import write_pipeline
from ..workspace import Workspace

# Everything that holds an image or a name is ignored, so that no `git add .` can commit one.
IGNORED = """\
/.idpad/
/data/**/*.zip
/data/packs/*.toc
/data/catalog.parquet
/manifests/
/candidate/*
!/candidate/metrics.json
!/candidate/det.csv
!/candidate/validation.json
/registry/
/reports/
"""


def create_workspace(root: Path, locations: Mapping[str, str], preset: str = "default") -> Workspace:
    """`locations` may name the `source`, `remote` and `publish`. An existing params.yaml is kept."""
    workspace = Workspace(root)
    if workspace.index.exists() or workspace.catalog.with_suffix(".parquet.dvc").exists():
        raise InputError(f"{workspace.root} is a workspace already. To change it, edit its params.yaml.")
    if root.exists() and not root.is_dir():
        raise InputError(f"{root} is a file. Name a folder.")
    storage = {key: url if "://" in url else str(Path(url).expanduser().resolve()) for key, url in locations.items()}
    changes = {**read_preset(preset), "storage": storage}
    workspace.check_storage(settings_with(changes))
    change_settings(workspace.params, changes)
    if not (workspace.root / ".git").exists():
        workspace.git.run("init", "--quiet", "--initial-branch=main")
    connect(workspace)
    if source := workspace.folder_of(workspace.settings.storage.source):
        for prefix in ("production", "attacker") if not source.exists() else ():
            source.mkdir(mode=0o700, parents=True, exist_ok=True)
            (source / prefix).mkdir()
    workspace.git.commit("Start an idpad workspace")
    create_index(workspace.index)
    return workspace


def change_settings(params: Path, changes: Mapping[str, Any]) -> None:
    """Set values in params.yaml, or in a new copy of the defaults, and keep its comments."""
    yaml = YAML()
    yaml.width = 200
    yaml.representer.add_representer(
        type(None), lambda representer, _: representer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    document = yaml.load(params if params.exists() else DEFAULTS)
    for section, values in changes.items():
        for key, value in values.items():
            if isinstance(value, list):
                value = yaml.seq(value)
                value.fa.set_flow_style()
            if isinstance(value, Mapping) and key in document.get(section, {}):
                document[section][key].update(value)
            else:
                document.setdefault(section, {})[key] = value
    text = io.BytesIO()
    yaml.dump(document, text)
    write_atomically(params, text.getvalue())


def connect(workspace: Workspace) -> None:
    """Make DVC's settings, dvc.yaml and the ignore files agree with params.yaml, and keep personal data private."""
    storage = workspace.settings.storage
    folders = [workspace.folder_of(location) for location in storage.model_dump().values()]
    own = [workspace.private, workspace.packs, workspace.manifests, workspace.candidate, workspace.registry]
    for folder in [*own, workspace.root / ".dvc/cache"]:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_mode & 0o077:
            folder.chmod(0o700)
    # A remote or a cache elsewhere may be shared on purpose, so its mode is set only when it is made.
    remote = workspace.folder_of(storage.remote)
    for folder in [workspace.dvc.cache, *([remote, remote / "files", remote / "idpad"] if remote else [])]:
        with suppress(OSError):  # The push reports a remote that is down, after any erasure has been committed.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    inside = [f"/{path.relative_to(workspace.root)}/" for path in folders if path and workspace.root in path.parents]
    _add_lines(workspace.root / ".gitignore", [*IGNORED.splitlines(), *inside])
    _add_lines(workspace.root / ".dvcignore", ["/.idpad/", "/registry/", "/reports/", "/src/", *inside])
    _add_lines(workspace.root / ".dvc/.gitignore", ["/config.local", "/tmp", "/cache"])
    # An absolute path, so that a clone in another folder finds it.
    workspace.dvc.configure(str(remote or storage.remote).rstrip("/"))
    write_pipeline(workspace.root / "dvc.yaml", workspace.params)


def _add_lines(path: Path, lines: list[str]) -> None:
    present = path.read_text(errors="replace").splitlines() if path.exists() else []
    if missing := [line for line in lines if line not in present]:
        write_atomically(path, "\n".join([*present, *missing, ""]).encode())
