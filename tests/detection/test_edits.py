import dataclasses
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import safetensors.torch
import torch
from commands import CARDS

from idpad.detection.cards import Cards
from idpad.detection.edits.alignment import align, identity_pose, warp, warp_by_gathering
from idpad.detection.edits.designs import find_designs
from idpad.detection.edits.pyramid import Pyramid
from idpad.detection.edits.selection import balanced_sample
from idpad.detection.edits.templates import TemplateBuilder
from idpad.detection.edits.training import train_edit_network
from idpad.errors import InputError
from idpad.imaging.framing import Framing
from idpad.settings import settings_with
from idpad.synthesis.countries import CARD_SIZE, DESIGNS
from idpad.synthesis.forgery import forge_retouch
from idpad.synthesis.sets import COUNTRIES, generate_set
from idpad.training.export import export_onnx
from idpad.vocabulary import CORNERS

SIZE, SPECIES = (336, 208), ["composite", "synthetic"]
SETTINGS = settings_with({})
RECIPE = SETTINGS.border.model_copy(
    update={"card": SIZE, "top_share": 0.015, "batch": 8, "learning_rate": 0.004, "epochs": 1, "epoch_steps": 120}
)
BRIEF = RECIPE.model_copy(update={"epoch_steps": 4})
KNOWN, OTHER = COUNTRIES[:2]


def generate(folder, **plan):
    generate_set(dataclasses.replace(CARDS, **plan), folder, 1)
    table = pd.read_csv(folder / "labels.csv", keep_default_na=False)
    table[CORNERS] = table["quad"].str.split(expand=True).astype(float)
    table = table.set_axis([str(folder / path) for path in table["path"]])
    return table.assign(group=table["subject"], origin="lab", support=False, person=pd.factorize(table["subject"])[0])


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("known"), subjects=20, labels=("bona_fide", *SPECIES), countries=(KNOWN,))


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    plan = {"subjects": 12, "first_subject": 100, "labels": ("bona_fide", "composite"), "countries": (OTHER,)}
    return generate(tmp_path_factory.mktemp("other"), **plan)


@pytest.fixture(scope="module")
def network(known, other):
    """The other type has two people, which is too few for a template."""
    return train(pd.concat([known.query("person < 12"), bona_fide(other).head(2)]))


def cards_of(table, size=SIZE):
    return Cards(table, lambda path: Path(path).read_bytes(), Framing(size))


def bona_fide(table):
    return table[table["label"] == "bona_fide"]


def pixels_of(table):
    cards = cards_of(table)
    return np.stack([cards.card(position) for position in range(len(cards))])


def train(table, recipe=RECIPE, parent=None):
    return train_edit_network(cards_of(table), SPECIES, recipe, SETTINGS.training, parent)


@torch.no_grad()
def evidence(network, pixels):
    return network(torch.from_numpy(pixels))[0].numpy()


def ranked_right(network, table, species):
    """The share of pairs in which the attack has more evidence than the bona fide card."""
    scores = evidence(network, pixels_of(table))[:, SPECIES.index(species)]
    return (scores[table["label"] == species, None] > scores[table["label"] == "bona_fide"]).mean()


@pytest.mark.parametrize("species", SPECIES)
def test_attacks_on_unseen_people_are_found(network, known, species):
    assert ranked_right(network, known.query("person >= 12"), species) >= 0.9


def test_the_most_suspect_cell_is_on_the_edit(network, known):
    table = known.query("person >= 12 and label == 'composite'")
    with torch.no_grad():
        peaks = network(torch.from_numpy(pixels_of(table)))[1][:, 0].flatten(1).argmax(1).numpy()
    centres = 16 * (np.stack(np.divmod(peaks, SIZE[0] // 16)[::-1], 1) + 0.5)
    boxes = np.stack([cards_of(table).edit_box(position) for position in range(len(table))])
    assert ((centres > boxes[:, :2] - 16) & (centres < boxes[:, 2:] + 16)).all(1).mean() >= 0.85


def test_bona_fide_cards_are_mostly_below_zero_with_or_without_a_template(network, known, other):
    assert network.templates.count == 1
    for unseen in (known.query("person >= 12"), other.query("person >= 2")):
        assert (evidence(network, pixels_of(bona_fide(unseen))).max(1) < 0).mean() >= 0.7


def test_spoiling_the_match_with_the_template_counts_against_a_card(network, known):
    cards = pixels_of(bona_fide(known).tail(3))
    spoilt = np.stack([cv2.GaussianBlur(card, (0, 0), 7) for card in cards])
    assert evidence(network, spoilt).min() > 0 > np.median(evidence(network, cards))


def test_a_card_that_shows_the_artwork_is_compared_whatever_its_layout_resembles(network, known):
    cards = pixels_of(known.tail(6))
    before, thumbnails = evidence(network, cards), network.thumbnails
    network.thumbnails = thumbnails.flip(0)
    after, network.thumbnails = evidence(network, cards), thumbnails
    genuine_artwork = (known.tail(6)["label"] != "synthetic").to_numpy()
    np.testing.assert_array_equal(after[genuine_artwork], before[genuine_artwork])


def test_the_exported_network_agrees_with_torch(network, known, other):
    cards = pixels_of(pd.concat([known.tail(3), other.tail(1)]))
    model = export_onnx(network, torch.from_numpy(cards[:1]), ["pixels"], ["evidence", "regions"])
    session = onnxruntime.InferenceSession(model.SerializeToString())
    exported = np.concatenate([session.run(None, {"pixels": card[None]})[0] for card in cards])
    np.testing.assert_allclose(exported, evidence(network, cards), atol=0.01)


def test_a_new_type_gets_a_template_and_the_head_is_kept(network, other):
    parent = safetensors.torch.load(safetensors.torch.save(network.state_dict()))
    onboarded = train(bona_fide(other).head(6).assign(support=True), parent=parent)
    torch.testing.assert_close(onboarded.head.state_dict(), network.head.state_dict(), rtol=0, atol=0)
    assert ranked_right(onboarded, other.query("person >= 6"), "composite") >= 0.9


def test_support_rows_give_a_template_and_change_nothing_in_the_head(known, other):
    few = known.query("person < 5").assign(edit_box="")
    alone, joined = train(few, BRIEF), train(pd.concat([few, bona_fide(other).head(5).assign(support=True)]), BRIEF)
    assert (alone.templates.count, joined.templates.count) == (1, 2)
    torch.testing.assert_close(joined.head.state_dict(), alone.head.state_dict(), rtol=0, atol=0)


def test_cards_without_a_type_are_sorted_by_design(known, other):
    table = pd.concat([bona_fide(known).head(6), bona_fide(other).head(6)])
    designs = find_designs(cards_of(table), table.reset_index().assign(document_type=""), seed=0)
    assert sorted(sorted(design.people) for design in designs) == [list(range(6)), list(range(6, 12))]


def test_images_that_share_no_artwork_get_no_template(known):
    rng, cards = np.random.default_rng(0), cards_of(known.query("person < 6"))
    blotches = [cv2.resize(rng.integers(256, size=(26, 42, 3), dtype=np.uint8), SIZE) for _ in range(len(cards))]
    cards.card = blotches.__getitem__
    network = train_edit_network(cards, SPECIES, BRIEF, SETTINGS.training)
    assert network.templates is None
    assert evidence(network, np.stack(blotches)).max() < 0


def test_one_card_under_several_names_gets_no_template(network, known):
    repeated = bona_fide(known).iloc[[0] * 5].assign(group=list("abcde"))
    assert train(repeated, parent=network.state_dict()).templates is None


@pytest.mark.parametrize("people", [5, 12])
def test_a_template_holds_no_face_and_no_field(known, people):
    cards = pixels_of(bona_fide(known).head(people)).copy()
    field = np.s_[176:192, 232:312]
    # Most of the people share a name, so an average would show it.
    for number, card in enumerate(cards):
        name = "MILLER" if number % 5 < 3 else "ZOUAOU"
        cv2.putText(card, name, (234, 190), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (20, 20, 20), 2)
    template = TemplateBuilder(list(cards)).build(range(people))
    x, y, width, height = np.array(DESIGNS[KNOWN].portrait) * SIZE[0] / CARD_SIZE[0]
    face = np.s_[int(y + 0.3 * height) : int(y + 0.7 * height), int(x + 0.3 * width) : int(x + 0.7 * width)]

    def spread(stored, area):
        maps = torch.nn.functional.interpolate(stored, SIZE[::-1])[0][:, *area].flatten(1)
        return (maps.amax(1) - maps.amin(1)).max()

    pictures = [*template.colour, *(maps for level in template.artwork for maps in (level.pattern, level.weight))]
    assert all(spread(stored, area) == 0 for stored in pictures for area in (face, field))
    assert spread(template.statistics.mean, face) == 0
    assert (template.artwork[1].weight > 0).float().mean() > 0.2


def test_alignment_undoes_an_imperfect_quad(known):
    cards = pixels_of(bona_fide(known).head(7))
    artwork = TemplateBuilder(list(cards[:6])).build(range(6)).artwork
    turn = cv2.getRotationMatrix2D((100, 60), 1.5, 1.02)
    askew = cv2.warpAffine(cards[6], turn, SIZE, borderMode=cv2.BORDER_REPLICATE)
    pyramids = [Pyramid.from_card(card) for card in (cards[6], askew)]
    aligned = [warp(each.details[1], align(each.details, artwork))[..., 8:-8, 8:-8].flatten() for each in pyramids]
    assert (
        np.corrcoef(*aligned)[0, 1] > 0.9 > 0.5 > np.corrcoef(*(each.details[1].flatten() for each in pyramids))[0, 1]
    )


def test_a_large_archive_is_sampled_evenly_with_recovered_attacks_first():
    rows = pd.DataFrame(
        [("bona_fide", "big", "filmed", "lab")] * 500
        + [
            ("bona_fide", kind, f"{kind}{n}", "lab")
            for kind, count in (("big", 300), ("rare", 4))
            for n in range(count)
        ]
        + [("composite", "big", f"big{n}", "attacker" if n < 7 else "lab") for n in range(300)],
        columns=["label", "document_type", "group", "origin"],
    )
    chosen = balanced_sample(rows, 20, seed=0)
    assert chosen["label"].value_counts().tolist() == [10, 10]
    assert ((chosen["document_type"] == "rare").sum(), (chosen["origin"] == "attacker").sum()) == (4, 7)
    assert (chosen["group"] == "filmed").sum() <= 1


def test_a_retouch_changes_the_card_inside_its_box_alone(known):
    card, rng = pixels_of(known.head(1))[0], np.random.default_rng(0)
    for _ in range(60):
        forged, box = forge_retouch(rng, card, None)
        assert (forged[box.region] != card[box.region]).any()
        forged[box.region] = card[box.region]
        assert (forged == card).all()


def test_a_card_size_that_has_no_whole_cells_is_refused(known):
    with pytest.raises(InputError, match=r"border\.card is \[340, 208\].*multiple of 16"):
        train_edit_network(cards_of(known, (340, 208)), SPECIES, RECIPE, SETTINGS.training)


@pytest.mark.parametrize("spread", [0.0, 0.02, 2.0])
def test_the_exported_warp_is_grid_sample_also_beyond_the_edges(spread):
    generator = torch.Generator().manual_seed(0)
    maps = torch.rand(2, 3, 13, 21, generator=generator)
    pose = identity_pose(maps) + spread * torch.randn(2, 6, 2, generator=generator)
    torch.testing.assert_close(warp_by_gathering(maps, pose), warp(maps, pose), atol=1e-4, rtol=0)
