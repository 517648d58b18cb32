import dataclasses
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import timm
import torch
from commands import CARDS, TINY

from idpad.detection.cards import Cards
from idpad.detection.crops import CropBatch, CropBatches
from idpad.detection.episodes import Episodes
from idpad.detection.fitting import Course, fit
from idpad.detection.networks import RegionNetwork, Trunk
from idpad.detection.routing import Roles, assign_roles, build_routes
from idpad.detection.sampling import balanced_class_weights, draw_odds, steps_for
from idpad.detection.stage_training import region_loss, stage_course, weigh_views
from idpad.errors import IdpadError, InputError
from idpad.settings import settings_with
from idpad.synthesis.countries import CARD_SIZE, DESIGNS
from idpad.synthesis.forgery import Layout, forge_composite
from idpad.synthesis.sets import COUNTRIES, generate_set
from idpad.vocabulary import CORNERS

SETTINGS = settings_with(TINY)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cards")
    generate_set(
        dataclasses.replace(CARDS, subjects=16, labels=("bona_fide", "composite"), countries=COUNTRIES[:2]), folder
    )
    table = pd.read_csv(folder / "labels.csv", keep_default_na=False)
    table[CORNERS] = table["quad"].str.split(expand=True).astype(float)
    return table.set_axis([str(folder / path) for path in table["path"]]).assign(
        group=lambda t: t["subject"], origin="lab", new=True
    )


def cards_of(table, size=SETTINGS.border.card):
    return Cards(table, lambda path: Path(path).read_bytes(), size)


@pytest.mark.parametrize("recipe", [settings_with({}).source, settings_with({}).prototypes])
def test_folding_changes_neither_the_features_nor_their_gradients(recipe):
    folded, plain = Trunk(recipe, True, None), Trunk(recipe.model_copy(update={"pretrained": False}), True, None)
    pixels = torch.randint(256, (2, 64, 96, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    outputs = [folded.train()(pixels), plain.eval()(pixels)]
    torch.testing.assert_close(*outputs, rtol=1e-3, atol=1e-3)
    for output in outputs:
        output.square().mean().backward()
    for name, ours in folded.named_parameters():
        if name.endswith("weight") and ours.dim() == 4:
            theirs = plain.get_parameter(name).grad
            assert (ours.grad - theirs).norm() <= 1e-2 * theirs.norm(), name


def test_weights_come_from_a_folder_without_the_hub(tmp_path, monkeypatch):
    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", None)
    with pytest.raises(InputError, match=r"ra_in1k\.safetensors is missing"):
        Trunk(SETTINGS.source, True, tmp_path)
    saved = timm.create_model(SETTINGS.source.network).state_dict()
    safetensors.torch.save_file(saved, tmp_path / f"{SETTINGS.source.network}.safetensors")
    assert torch.equal(Trunk(SETTINGS.source, True, tmp_path).layers.conv_stem.weight, saved["conv_stem.weight"])


@pytest.mark.parametrize(("width", "parameters"), [(1.0, 2_223_872), (0.5, 687_680)])
def test_the_papers_network_is_the_whole_mobilenet_v2_at_any_width(width, parameters):
    recipe = settings_with({"source": {"pretrained": False, "blocks": 7, "width": width}}).source
    assert sum(parameter.numel() for parameter in Trunk(recipe, False, None).parameters()) == parameters


def test_class_weights_are_the_papers():
    counts = pd.Series({"composite": 7_779 + 13_669, "bona_fide": 9_526 + 11_613, "synthetic": 2 * 9_931})
    assert balanced_class_weights(counts).tolist() == pytest.approx([0.9705, 0.9847, 1.0480], abs=1e-4)


def test_recovered_and_new_images_are_drawn_more_often():
    rows = pd.DataFrame({"label": "print", "origin": ["attacker"] + ["lab"] * 99, "new": [False] * 98 + [True] * 2})
    odds = draw_odds(rows, recovered_weight=4)
    assert (odds[0] / odds[1], odds[98:].sum()) == pytest.approx((4, 0.5))


def test_a_warm_start_costs_what_is_new_and_not_what_is_old():
    recipe = settings_with({}).source
    costs = [np.prod(steps_for(recipe, pd.DataFrame({"new": np.arange(size) < 50}), 16)) for size in (1000, 100_000)]
    assert costs[0] == costs[1] < recipe.epochs * recipe.epoch_steps / 10


def test_the_loss_asks_for_the_edit_where_it_is_and_nowhere_else():
    batch = CropBatch(torch.empty(0), torch.tensor([1]), torch.tensor([[0, 0, 0.25, 0.25]]))

    def loss(*suspect):
        regions = torch.full((1, 1, 8, 8), -20.0)
        for row, column in suspect:
            regions[..., row : row + 2, column : column + 2] = 20
        return region_loss(regions, batch, torch.ones(2), torch.tensor([True])).item()

    assert [loss((0, 0)), loss(), loss((0, 0), (6, 6))] == pytest.approx([0, 20, 20 * 4 / 64], abs=1e-4)


def test_a_view_that_tells_nothing_gets_no_weight():
    noise = torch.tensor([[-1.0, -1], [1, 1]] * 5)
    assert weigh_views(noise, noise + torch.tensor([3, 1])).tolist() == pytest.approx([0.75, 0.25])
    assert weigh_views(noise, noise + torch.tensor([3, -1])).tolist() == pytest.approx([1, 0], abs=1e-6)


def test_the_layout_finds_the_portrait_and_a_forgery_changes_only_its_box(table):
    cards = cards_of(table.query("label == 'bona_fide' and document_type == @COUNTRIES[0]"), (672, 416))
    layout, rng = Layout.learn([cards.card(position) for position in range(8)]), np.random.default_rng(0)
    x, y, width, height = np.multiply(DESIGNS[COUNTRIES[0]].portrait, 672 / CARD_SIZE[0])
    assert abs(layout.portrait.x + layout.portrait.width / 2 - (x + width / 2)) < width / 5
    assert abs(layout.portrait.y + layout.portrait.height / 2 - (y + height / 2)) < height / 5
    for _ in range(200):
        forged, box = forge_composite(rng, cards.card(0), cards.card(1), layout)
        changed = (forged != cards.card(0)).any(axis=2)
        assert changed[box.region].sum() >= 0.9 * changed.sum() > 0


def test_cached_cards_are_freed_with_their_batches(table):
    batches = CropBatches(cards_of(table), ["composite"], SETTINGS.border, 0, 1)
    batches[0]
    card = weakref.ref(batches._cards.card(0))
    del batches
    assert card() is None


def test_a_batch_depends_on_its_step_alone(table):
    one, other = (CropBatches(cards_of(table), ["composite"], SETTINGS.border, 0, 1) for _ in range(2))
    first = one[0]
    assert all(map(torch.equal, one[7], other[7]))
    assert not torch.equal(first.pixels, other[7].pixels)


def test_an_episode_holds_one_type_and_other_people_in_its_query(table, monkeypatch):
    episodes = Episodes(cards_of(table), SETTINGS.prototypes, 0)
    monkeypatch.setattr(episodes, "_jittered", lambda rng, position: position)
    for step in range(10):
        positions, classes, is_support = (part.numpy() for part in episodes[step])
        rows = table.iloc[positions].assign(attack=classes == 1, support=is_support)
        assert rows["document_type"].nunique() == 1
        assert (rows["attack"] == (rows["label"] == "composite")).all()
        assert rows.groupby(["attack", "subject"])["support"].nunique().max() == 1
        assert rows.groupby("attack")["support"].sum().tolist() == [4, 4]


def test_training_resumes_to_the_same_weights_even_without_edit_boxes(table, tmp_path):
    recipe = SETTINGS.border.model_copy(update={"epochs": 3, "epoch_steps": 3, "forge": False})
    cards = (cards_of(table[:24].assign(edit_box="")), cards_of(table[24:]))

    def train(checkpoint, stop_at=None):
        torch.manual_seed(0)
        network = RegionNetwork(recipe, ["composite"], True)
        course = stage_course("border", network, ["composite"], cards, recipe, SETTINGS.training)

        def before_epoch(steps):
            if steps.start == stop_at:
                raise KeyboardInterrupt
            course.before_epoch(steps)

        losses = fit(network, dataclasses.replace(course, before_epoch=before_epoch), checkpoint)
        assert course.batches.located
        return losses, network.close.head.weight.tolist()

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "checkpoint", stop_at=6)
    assert train(tmp_path / "checkpoint", stop_at=0) == train(None)


def toy_course(network, losses, slope=1.0):
    recipe, remaining = SETTINGS.source.model_copy(update={"patience": 2, "schedule": "constant"}), iter(losses)
    seen = []

    def validation_loss():
        seen.append(network.bias.item())
        return next(remaining)

    batches = [CropBatch(*[torch.zeros(1)] * 3)] * 10
    return Course("source", recipe, 10, 1, batches, lambda _: slope * network.bias.sum(), validation_loss), seen


def test_early_stopping_keeps_the_best_epoch():
    network = torch.nn.Linear(1, 1)
    course, seen = toy_course(network, [5, 3, 4, 4, 0])
    assert fit(network, course) == [5, 3, 4, 4]
    assert network.bias.item() == seen[1] != seen[3]


def test_divergence_is_an_error_and_no_model():
    network = torch.nn.Linear(1, 1)
    with pytest.raises(IdpadError, match=r"Lower source\.learning_rate"):
        fit(network, toy_course(network, [1], float("nan"))[0])


def test_prototypes_take_new_species_and_thin_types_with_evidence():
    people = pd.Series(
        {
            ("big", "bona_fide"): 90, ("big", "print"): 90, ("big", "display"): 90, ("big", "mask"): 1,
            ("thin", "bona_fide"): 5, ("thin", "print"): 5, ("thin", "display"): 2,
            ("lone", "bona_fide"): 1, ("lone", "print"): 9,
        }
    ).rename_axis(["document_type", "label"])  # fmt: skip
    roles = assign_roles(people, {"source": ["display", "print"]}, pd.Series({"big": 90, "thin": 5}), 20)
    assert roles == Roles(["mask"], {"thin": ["print"]})

    places = {
        ("big", "bona_fide"): [0, 0],
        ("big", "mask"): [0, 1],
        ("thin", "bona_fide"): [5, 0],
        ("thin", "print"): [7, 0],
    }
    support = pd.DataFrame(list(places), columns=["document_type", "label"])
    routes = build_routes(support, lambda rows: np.float32(list(places.values()))[rows], roles, "euclidean")
    assert {name: (route.species, prototypes.tolist()) for name, (route, prototypes) in routes.items()} == {
        "big": (["mask"], [[0, 0], [0, 1]]),
        "thin": (["print", "mask"], [[5, 0], [7, 0], [5, 1]]),
        "unknown": (["mask"], [[2.5, 0], [2.5, 1]]),
    }
