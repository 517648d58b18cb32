"""The source stage's default method, and backbones of any kind."""

import numpy as np
import pandas as pd
import pytest
import torch
from commands import TINY, TINY_DEFAULT
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from idpad.dataset.samples import balanced_sample
from idpad.detection.cards import Cards
from idpad.detection.features import FrozenFeatures, create_features, torch_runner
from idpad.detection.linear_probe import fit_linear_head
from idpad.detection.networks import RegionNetwork
from idpad.errors import InputError
from idpad.imaging.framing import Framing
from idpad.imaging.geometry import full_frame
from idpad.operations.creation import change_settings
from idpad.segmentation.runtime import open_session
from idpad.serving.cascade import Network, widened
from idpad.serving.config import NetworkConfig
from idpad.settings import load_settings, read_preset, settings_with
from idpad.stages import card_cache
from idpad.stages.backbones import backbones, export_features
from idpad.stages.loading import gives_same_features
from idpad.stages.result_files import delete_results
from idpad.stages.stored_image import ResultFiles, StoredImage
from idpad.vocabulary import CORNERS
from idpad.workspace import Workspace

OWN_NETWORKS = """
import torch

def convolution():
    return torch.nn.Conv2d(3, 5, 8, 8)

def grey_only():
    return torch.nn.Conv2d(1, 5, 8, 8)

def no_module():
    return "a string"
"""
CARD = np.random.default_rng(0).integers(256, size=(208, 336, 3), dtype=np.uint8)


@pytest.fixture
def own_networks(tmp_path, monkeypatch):
    (tmp_path / "own_networks.py").write_text(OWN_NETWORKS)
    monkeypatch.syspath_prepend(tmp_path)


def source(**changes):
    return settings_with({"source": TINY_DEFAULT["source"] | changes})


def people(count, shift=1.0, seed=0):
    """Prints differ in the first ten features. Displays cannot be told from bona fide."""
    rows = pd.DataFrame({"label": ["bona_fide", "print", "display"] * count, "group": np.arange(3 * count) // 3})
    features = np.random.default_rng(seed).normal(5, 1, (len(rows), 200)).astype(np.float32)
    features[rows["label"] == "print", :10] += shift
    return features, rows.assign(origin="lab")


def test_the_head_is_ridge_regression_on_standardised_features_and_exports_as_it_is():
    features, rows = people(30)
    head, own = fit_linear_head(features, rows, ["print"], 0.25, 1)[0], (rows["label"] != "display").to_numpy()
    standard = (features - features.mean(0)) / features.std(0) / np.sqrt(200)
    expected = Ridge(0.25).fit(standard[own], rows["label"][own] == "print").predict(standard)
    outputs = features @ head.matrix + head.bias
    assert np.corrcoef(outputs[:, 0], expected)[0, 1] > 0.9999
    exported = open_session(head.to_onnx(), 1).run(None, {"features": features[:1]})[0]
    np.testing.assert_allclose(exported, outputs[:1], atol=1e-3)


def test_a_species_at_chance_does_not_drown_out_one_that_is_seen():
    head, _ = fit_linear_head(*people(60, shift=2), ["display", "print"], 0.25, 1)
    features, rows = people(200, shift=2, seed=1)
    score = pd.Series(-np.logaddexp.reduce(features @ head.matrix + head.bias, axis=1)).groupby(rows["label"])
    assert score.quantile(0.98)["print"] < score.quantile(0.02)["bona_fide"]


def test_left_out_evidence_is_that_of_a_head_fitted_without_the_person():
    features, rows = people(30)
    rows, features = rows[own := rows["label"] != "display"].reset_index(drop=True), features[own]
    head, left_out = fit_linear_head(features, rows, ["print"], 0.25, 1)
    standard = (features - features.mean(0)) / features.std(0) / np.sqrt(200)
    expected = cross_val_predict(
        Ridge(0.25), standard, rows["label"] == "print", groups=rows["group"], cv=LeaveOneGroupOut()
    )
    assert np.corrcoef(left_out[:, 0], expected)[0, 1] > 0.999
    attack = rows["label"] == "print"
    assert left_out[attack].mean() < (features @ head.matrix + head.bias)[attack].mean()


def test_a_species_of_a_few_samples_is_caught_without_rejecting_bona_fide():
    features, rows = people(200, shift=3)
    few = ((rows["label"] == "bona_fide") | ((rows["label"] == "print") & (rows["group"] < 3))).to_numpy()
    head, _ = fit_linear_head(features[few], rows[few], ["print"], 0.25, 4)
    features, rows = people(300, shift=3, seed=1)
    rejected = pd.Series((features @ head.matrix + head.bias)[:, 0] > 0).groupby(rows["label"]).mean()
    assert (rejected["bona_fide"] < 0.02, rejected["print"] > 0.9) == (True, True)


def test_the_mosaic_holds_the_cards_own_pixels():
    network, seen = FrozenFeatures(source(pretrained=False).source), []
    network.close.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0][0].permute(1, 2, 0).numpy()))
    network(torch.from_numpy(CARD[None]))
    assert seen[0].shape == (3 * 28, 4 * 28, 3)
    np.testing.assert_array_equal(seen[0][28:56, 84:], CARD[90:118, 280:308])


@pytest.mark.parametrize(
    ("name", "size"),
    [("resnet10t", 256), ("convnext_atto", 240), ("vit_tiny_patch16_224", 768), ("swin_tiny_patch4_window7_224", 576)],
)
def test_timm_families_give_frozen_features_and_can_be_fine_tuned(name, size):
    changes = {"network": name, "pretrained": False, "blocks": 2}
    assert FrozenFeatures(source(**changes).source)(torch.from_numpy(CARD[None])).shape == (1, size)
    recipe = settings_with(TINY).border.model_copy(update=changes | {"overview": None})
    network = RegionNetwork(recipe, ["composite"], False).train()
    network(torch.from_numpy(np.stack([CARD, CARD])))[0].sum().backward()
    assert all(parameter.grad is not None for parameter in network.parameters() if parameter.requires_grad)


def test_the_users_own_network_gives_the_same_features_in_onnx_and_in_pytorch(own_networks):
    settings = source(network="own_networks:convolution", int8=False)
    exported = export_features(settings), NetworkConfig(card=(336, 208))
    (features,) = Network(*exported).outputs(CARD, full_frame(CARD))
    (in_torch,) = Network(*exported, lambda *_: torch_runner(create_features(settings, None))).outputs(
        CARD, full_frame(CARD)
    )
    assert features.shape == (10,)
    np.testing.assert_allclose(features, in_torch, atol=1e-3)


@pytest.mark.parametrize(
    ("section", "network", "message"),
    [
        ("source", "resnet_18", "neither one of"),
        ("source", "own_networks:absent", "could not be made"),
        ("source", "own_networks:no_module", "must return a torch.nn.Module"),
        ("source", "own_networks:grey_only", "under `source` is not suitable"),
        ("border", "own_networks:grey_only", "under `border` is not suitable"),
    ],
)
def test_an_unsuitable_network_is_refused_before_training(workspace, own_networks, section, network, message):
    method = {"method": "fine_tune"} if section == "border" else {}
    change_settings(workspace.params, {section: {"network": network, **method}})
    with pytest.raises(InputError, match=message):
        backbones(Workspace(workspace.root))


def test_results_are_computed_once_and_again_if_damaged_or_erased(tmp_path):
    decoded, corner = [], CARD[0, :8, 0]

    def result(image, argument=b""):
        stored = StoredImage(lambda: decoded.append(image) or CARD, ResultFiles(tmp_path), image * 64)
        return stored.cached("network", argument, lambda: stored.photo.overview()[0][0, :8, 0]).tolist()

    assert result("a") == result("a") == result("a", b"another quad") == corner.tolist()
    assert decoded == ["a", "a"]
    for path in tmp_path.glob("*/*"):
        path.write_bytes(path.read_bytes().replace(corner.tobytes(), bytes(8)))
    assert (result("a"), result("b"), decoded[2:]) == (corner.tolist(), corner.tolist(), ["a", "b"])
    delete_results(tmp_path, lambda image: image == "a" * 64)
    assert [path.name[0] for path in tmp_path.glob("*/*")] == ["b"]


def test_the_training_sample_keeps_recovered_attacks_and_rare_types():
    rows = (
        [("bona_fide", "common", "lab")] * 100 + [("bona_fide", "rare", "lab")] * 3 + [("print", "common", "lab")] * 100
    )
    images = pd.DataFrame([*rows, ("print", "common", "attacker")], columns=["label", "document_type", "origin"])
    sample = balanced_sample(images.assign(group=images.index // 4, pinned=False), 22)
    assert sample.value_counts(["label", "document_type", "origin"]).tolist() == [9, 9, 3, 1]
    assert sample.query("document_type == 'common'")["group"].nunique() >= 18


def test_settings_of_format_1_keep_their_recipe_until_their_stage_sections_are_deleted(tmp_path):
    (params := tmp_path / "params.yaml").write_text("source: {epochs: 3}")
    old, expected = load_settings(params), settings_with(read_preset("fine_tune"))
    assert (old.border, old.prototypes) == (expected.border, expected.prototypes)
    assert old.source == expected.source.model_copy(update={"epochs": 3})
    params.write_text("gate: {max_apcer: 0.1}")
    assert load_settings(params).source.method == "linear_probe"


def test_a_large_photo_is_decoded_once_for_training_and_its_card_is_bounded_and_erasable(tmp_path, monkeypatch):
    framing, reads = Framing((32, 20)), []
    sizes = {"a" * 64: 5000, "b" * 64: 100, "c" * 64: 5000, "d" * 64: 5000}
    table = pd.DataFrame([full_frame(CARD).ravel()] * 4, list(sizes), CORNERS)
    monkeypatch.setattr(card_cache, "MAX_BYTES", 2 * 3 * 32 * 20)

    def night(rows):
        cache = card_cache.card_cache(tmp_path, "border", framing, rows, sizes.get)
        reads.clear()
        cards = Cards(rows, lambda image: reads.append(image[0]) or CARD, framing, cache)
        for position in range(len(rows)):
            np.testing.assert_array_equal(cards.card(position), framing(CARD, full_frame(CARD)))
        return "".join(reads), sorted(path.name[0] for path in tmp_path.glob("*/*"))

    assert night(table) == ("abcd", ["a", "c"])
    assert night(table) == ("bd", ["a", "c"])
    assert night(table[1:]) == ("bd", ["c", "d"])
    delete_results(tmp_path, lambda image: image == "c" * 64)
    assert night(table[1:])[0] == "bc"
    assert not ResultFiles(tmp_path).names_by_image(sizes), "Pixels would be sent to Dask's workers."
    framing = Framing((20, 32))
    assert night(table) == ("abcd", ["a", "c"])


def test_the_gpu_is_used_only_if_it_gives_the_exported_features():
    features = np.random.default_rng(0).normal(size=(1, 50))

    def agrees(runner):
        return gives_same_features(runner, lambda cards: [features], CARD[None])

    assert agrees(lambda cards: [features + 1e-3])
    assert not agrees(lambda cards: [features + 0.1])
    assert not agrees(lambda cards: [features[:, 1:]])
    assert not agrees(lambda cards: [features * np.nan])
    assert not agrees(lambda cards: [cards[0, 10_000]])


def test_every_float16_is_widened_exactly():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    # OpenCV reads some small matrices as scalars. Every backbone gives at least a mean and a deviation.
    for own in (values[None], values.reshape(-1, 4), *(values[None, 15_000 : 15_000 + size] for size in (2, 3, 4))):
        np.testing.assert_array_equal(widened(own), own.astype(np.float32), strict=True)
