import pytest

from idpad.dataset.catalog import read_catalog
from idpad.errors import InputError
from idpad.operations import backup, promotion
from idpad.operations.attempts import rules_digest
from idpad.operations.changes import prepare
from idpad.operations.creation import change_settings
from idpad.operations.judging import _check_rolled_back
from idpad.operations.publishing import publish
from idpad.operations.status import read_status
from idpad.registry.ledger import Entry
from idpad.registry.models import Registry
from idpad.serving.bundle import Bundle, Lineage
from idpad.serving.model_store import ModelStore
from idpad.storage.folder import FolderStore
from idpad.storage.store import StoreError
from idpad.workspace import Workspace


def bundle(border, source, design=b""):
    lineage = Lineage(data_version="v", code_version="0", parent=None, stages={}, settings={})
    return Bundle.of({"border.onnx": border, "source.onnx": source, "design.json": design}, lineage)


def promote(workspace, *bundles):
    registry = Registry(workspace.registry)
    registry.save_catalog("v", read_catalog(workspace.catalog))
    models = [registry.put(each) for each in bundles]
    for model in models:
        registry.record(Entry(event="promoted", model=model, champion=model))
    return models


def roll_back(workspace):
    entry = promotion.rollback(workspace, None, "")
    promotion.apply(workspace, entry, replaces=entry.model)


def test_repeating_a_rollback_that_could_not_publish_goes_back_one_model_only(workspace):
    _, second, _ = promote(workspace, *(bundle(b"1", bytes([number])) for number in range(3)))
    (workspace.root / "published").write_text("a file in the way")
    with pytest.raises(StoreError):
        roll_back(workspace)
    assert "not_published" in read_status(workspace).warnings
    (workspace.root / "published").unlink()
    roll_back(workspace)
    assert ModelStore(workspace.store("published")).champion() == Registry(workspace.registry).champion() == second
    assert "not_published" not in read_status(workspace).warnings


def test_a_rollback_asks_which_model_is_meant_if_the_champion_was_never_published(workspace):
    _, live = promote(workspace, bundle(b"1", b"1"), bundle(b"1", b"2"))
    publish(workspace)
    promote(workspace, bundle(b"1", b"3"))
    with pytest.raises(InputError, match=f"servers still have {live}"):
        roll_back(workspace)


def test_a_rolled_back_network_does_not_return_under_new_thresholds(workspace):
    promote(workspace, bundle(b"old", b"shared"), bundle(b"bad", b"shared"))
    registry = Registry(workspace.registry)
    registry.record(promotion.rollback(workspace, None, ""))
    candidates = [bundle(b"bad", b"shared", b"moved"), bundle(b"bad", b"new"), bundle(b"new", b"shared")]
    assert [bool(_check_rolled_back(registry, each)) for each in candidates] == [True, True, False]


def test_approval_expires_when_the_rules_change(workspace):
    (champion,), registry = promote(workspace, bundle(b"1", b"1")), Registry(workspace.registry)
    waiting = registry.put(bundle(b"2", b"2"))
    registry.record(Entry(event="awaiting_approval", model=waiting, champion=champion, terms=rules_digest(workspace)))
    assert promotion.approval(workspace, None).champion == waiting
    change_settings(workspace.params, {"gate": {"max_apcer": 0.001}})
    with pytest.raises(InputError, match="have changed since"):
        promotion.approval(Workspace(workspace.root), None)


def test_an_approved_trade_is_in_the_ledger_and_the_reference_follows_the_champion(workspace):
    (first,), registry = promote(workspace, bundle(b"1", b"1")), Registry(workspace.registry)
    assert registry.ledger.reference() == first
    second = registry.put(bundle(b"2", b"2"))
    findings = {
        "reasons": ["Run it.", "The trade."],
        "checks": [{"name": "bpcer", "passed": False}],
        "reference": first,
    }
    registry.record(
        Entry(event="awaiting_approval", model=second, champion=first, terms=rules_digest(workspace), **findings)
    )
    registry.record(entry := promotion.approval(workspace, None))
    assert entry.reasons[0].endswith("without passing: bpcer.")
    assert (entry.reasons[1:], registry.champion(), registry.ledger.reference()) == (["The trade."], second, first)
    (third,) = promote(workspace, bundle(b"3", b"3"))
    assert registry.ledger.reference() == third


@pytest.mark.parametrize(
    ("nights", "start"),
    [
        ([], 0),
        ([["gain"], ["bpcer", "regression"]], 2),
        ([["gain"], ["gain", "labels"]], 1),
        ([["labels"]], 0),
        ([["gain"], []], 2),
    ],
)
def test_a_warm_start_builds_on_the_last_candidate_with_sound_data_whatever_its_scores(workspace, nights, start):
    models = [f"{number:012}" for number in range(4)]
    registry, champion = Registry(workspace.registry), models[0]
    registry.record(Entry(event="promoted", model=champion, champion=champion))
    for model, faults in zip(models[1:], nights, strict=False):
        champion = champion if faults else model
        checks = [{"name": name, "passed": name not in faults} for name in ("bpcer", "labels", "regression", "gain")]
        registry.record(
            Entry(
                event="rejected" if faults else "promoted", model=model, champion=champion, checks=checks, attempt="a"
            )
        )
    assert registry.starting_point() == models[start]
    registry.record(Entry(event="rolled_back", model=champion, champion=models[3]))
    assert registry.starting_point() == models[3]


def test_a_network_that_models_share_is_stored_and_sent_once_and_repaired_everywhere(workspace, monkeypatch):
    def holders():
        return sorted(path for path in workspace.root.rglob("*") if path.is_file() and path.read_bytes() == b"shared")

    def night(*bundles):
        prepare(workspace)
        models = promote(workspace, *bundles)
        backup.push(workspace)
        publish(workspace)
        return models

    (first,) = night(bundle(b"shared", b"1"))
    copies, read, transfers = holders(), FolderStore.read, []
    times = [path.stat().st_ctime_ns for path in copies]
    with monkeypatch.context() as patch:
        patch.setattr(FolderStore, "read", lambda store, key: transfers.append(store.root / key) or read(store, key))
        night(bundle(b"shared", b"2"))
    assert [path.relative_to(workspace.root).parts[0] for path in holders()] == ["published", "registry", "remote"]
    assert [path.stat().st_ctime_ns for path in copies] == times
    assert set(transfers) & set(copies) == {copies[1]}

    for damaged in ([copies[0]], [copies[1]], [copies[2]], copies[1:]):
        for path in damaged:
            path.write_bytes(b"rotten")
        night()
        assert holders() == copies
    roll_back(workspace)
    published = ModelStore(workspace.store("published"))
    assert (published.champion(), published.bundle(first).files["source.onnx"]) == (first, b"1")
