import json
import re

import pytest
from commands import git, idpad
from pictures import put
from ruamel.yaml import YAML

from idpad import __version__
from idpad.errors import IdpadError, InputError
from idpad.operations.creation import change_settings, connect, create_workspace
from idpad.operations.publishing import publish
from idpad.operations.state import Scheduled
from idpad.registry.ledger import Entry, Ledger
from idpad.registry.models import Registry
from idpad.settings import DEFAULTS, load_settings
from idpad.stages.graph import PIPELINE, write_stage_settings
from idpad.workspace import Workspace


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("gate: {max_apcr: 0.1}", "gate.max_apcr: no such setting. Did you mean max_apcer?"),
        ("gaet: {}", "gaet: no such setting. Did you mean gate?"),
        ("gate: {max_apcer: 2}", "gate.max_apcer: Input should be less than 1 (got 2)"),
        ("gate: {max_apcer: .nan}", "gate.max_apcer: Input should be a finite number"),
        ("gate: {max_apcer: 2%}", "gate.max_apcer: Input should be a valid number"),
        ("gate: {required_species: [mask]}", "gate.required_species: 'mask' is not one of the species"),
        ("format: 3", "written by a newer idpad"),
        ("{format: 2, source: {method: template}}", "source.method: Input should be 'linear_probe' or 'fine_tune'"),
        ("{format: 2, source: {method: fine_tune, overview: 3}}", "prototypes.method: shared needs"),
        ("gate:", "gate: Input should be a valid dictionary"),
        ("border: {crop: 999}", "border: crop must be at most"),
        ("storage: {source: 'gs://bucket'}", "storage.source: must be a folder or s3://"),
        ("storage: {source: inbox, remote: inbox/dvc}", "storage.remote lies inside storage.source"),
        ("schedule: {cron: nightly}", "schedule.cron: 'nightly' is not a cron expression"),
        ("schedule: {cron: '30 0 2 * * *'}", "has a field for seconds"),
        ("schedule: {time_zone: Mars}", "schedule.time_zone: 'Mars' is not an IANA time zone"),
        ("gate: {}\ngate: {}", "duplicate key"),
        ("gate: [", "params.yaml cannot be read"),
        ("", "must hold sections"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, written, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Workspace(put(tmp_path, {"params.yaml": written})).settings  # noqa: B018


def test_a_species_can_be_removed(tmp_path):
    saved = put(tmp_path, {"params.yaml": "species: {print: source}\ngate: {required_species: [print]}"})
    assert load_settings(saved / "params.yaml").species == {"print": "source"}


def test_what_holds_images_or_names_is_private(workspace):
    folders = [
        "inbox",
        "remote",
        ".idpad",
        "data/packs",
        ".dvc/cache",
        "manifests",
        "candidate",
        "registry",
        "remote/idpad",
    ]
    assert {(workspace.root / name).stat().st_mode & 0o777 for name in folders} == {0o700}


def test_settings_saved_on_windows_read_the_same(tmp_path):
    saved = put(tmp_path, {"params.yaml": "\ufeff" + DEFAULTS.read_text().replace("\n", "\r\n")})
    assert load_settings(saved / "params.yaml") == load_settings(DEFAULTS)


@pytest.mark.parametrize(
    ("preset", "limit", "card"),
    [
        ("default", 0.02, 800),
        ("small", 0.25, 800),
        ("fast", 0.02, 800),
        ("large", 0.02, 800),
        ("fine_tune", 0.02, 672),
        ("paper", 0.02, 448),
    ],
)
def test_presets_keep_the_comments(tmp_path, preset, limit, card):
    workspace = create_workspace(tmp_path, {}, preset)
    assert (workspace.settings.gate.max_apcer, workspace.settings.source.card[0]) == (limit, card)
    assert re.findall("# .*", workspace.params.read_text()) == re.findall("# .*", DEFAULTS.read_text())


def test_init_needs_no_git_identity_and_never_overwrites(tmp_path):
    root = tmp_path / "my pad, é"
    made = idpad("init", root, "--source", "s3://captures/cards", "--remote", "backup", "--json", cwd=tmp_path).json
    assert (made["source"], made["remote"]) == ("s3://captures/cards", str(tmp_path / "backup"))
    assert (git(root, "log", "--format=%an"), git(root, "status", "--porcelain")) == ("idpad\n", "")
    assert "a workspace already" in idpad("init", root, status=2).err
    assert "not a workspace" in idpad("status", "-w", tmp_path, "--json", status=2).json["error"]
    assert idpad("status", "-w", root, "--json").json["champion"] is None


def test_only_idpads_own_files_are_committed_and_no_image_can_be(workspace):
    put(workspace.root, {"notes.txt": "mine", "inbox/a.jpg": 1, ".idpad/spool/a": 1, "data/packs/a.zip": 1})
    git(workspace.root, "add", ".")
    change_settings(workspace.params, {"training": {"seed": 1}})
    workspace.git.commit("Change the seed")
    assert git(workspace.root, "show", "--name-only", "--format=").split() == ["params.yaml"]
    assert git(workspace.root, "status", "--porcelain") == "A  notes.txt\n"


def test_a_ledger_of_0_1_0_ignores_a_line_that_a_crash_cut_short(tmp_path):
    ledger = Ledger(tmp_path / "ledger.jsonl")
    ledger.path.write_text(Entry(event="promoted", champion="a" * 12).model_dump_json() + '\n{"event": "promoted", "ch')
    ledger.append(Entry(event="rejected", champion="a" * 12))
    assert [entry.event for entry in ledger.entries()] == ["promoted", "rejected"]


def test_a_changed_value_in_the_ledger_is_noticed_even_without_the_mirror(tmp_path):
    ledger = Ledger(tmp_path / "ledger.jsonl")
    for event in ("promoted", "rejected"):
        ledger.append(Entry(event=event, champion="a" * 12))
    ledger.path.write_text(ledger.path.read_text().replace("a" * 12, "b" * 12, 1))
    assert [entry.champion for entry in ledger.entries()] == ["a" * 12] * 2
    (tmp_path / "ledger.mirror.jsonl").unlink()
    with pytest.raises(IdpadError, match="is damaged"):
        ledger.entries()


def test_another_workspaces_champion_is_never_overwritten(workspace):
    Registry(workspace.registry).record(Entry(event="promoted", champion="a" * 12))
    pointer = '{"model": "bbbbbbbbbbbb", "since": "2027-01-01T00:00:00Z"}'
    put(workspace.root, {"published/champion.json": pointer, "published/models/bbbbbbbbbbbb/bundle.json": "{}"})
    with pytest.raises(IdpadError, match="which this workspace never promoted"):
        publish(workspace)


def test_a_cron_expression_means_the_same_to_idpad_and_prefect():
    from idpad.flows.schedule import check_prefect_agrees

    for written, kept in [("0 0 2 * * *", "0 2 * * *"), ("*/15 1-4 * * mon-fri", "*/15 1-4 * * mon-fri")]:
        check_prefect_agrees(schedule := Scheduled(cron=written, time_zone="UTC"))
        assert schedule.cron == kept
    for cron in ("0 2 LW * *", "0 2 * * 5L"):
        with pytest.raises(InputError, match="Prefect does not read"):
            check_prefect_agrees(Scheduled(cron=cron, time_zone="UTC"))


def test_escape_sequences_are_shown_and_not_obeyed(workspace, tmp_path):
    said = idpad("add", tmp_path / "a\x1b]0;title\x07\x9b2J.jpg", "--dry-run", "-w", workspace.root, status=2).err
    assert r"a\x1b]0;title\x07\x9b2J.jpg" in said


def test_dvc_yaml_lists_only_the_settings_that_are_written_and_keeps_the_users_stages(workspace):
    pipeline = workspace.root / "dvc.yaml"
    pipeline.write_text(
        pipeline.read_text().replace("idpad stage export", "idpad stage old") + "  mine:\n    cmd: echo\n"
    )
    workspace.params.write_text(workspace.params.read_text().replace("  seed: 0\n", ""))
    connect(Workspace(workspace.root))
    stages = YAML(typ="safe").load(pipeline)["stages"]
    assert (stages["mine"], stages["export"]["cmd"]) == ({"cmd": "echo"}, "idpad stage export")
    pipeline.write_text("stages: {train: {cmd: python train.py}}")
    with pytest.raises(InputError, match="needs the stage name 'train'"):
        connect(Workspace(workspace.root))
    assert "training.seed" not in stages["train"]["do"]["params"]
    assert "training.recovered_weight" in stages["train"]["do"]["params"]


def test_every_stage_depends_on_the_version_of_idpad(workspace, tmp_path):
    write_stage_settings(tmp_path / "manifests/settings", workspace.settings)
    for stage in YAML(typ="safe").load(PIPELINE)["stages"].values():
        dependency = stage.get("do", stage)["deps"][0].replace("${item}", "source")
        assert json.loads((tmp_path / dependency).read_text())["version"] == __version__
