import numpy as np
import pandas as pd
import pytest
from gate.scenes import evidence, found, images, rules, sound
from PIL import Image

from idpad.gate.decision import decide

KNOWN = sound()[1].iloc[0]


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"subject": KNOWN.subject}, "share 1 subject"),
        ({"donor": KNOWN.subject}, "share 1 subject"),
        ({"signature": f"{int(KNOWN.signature, 16) ^ 0b10111:0144x}"}, "share 1 near-duplicate pair"),
    ],
)
def test_what_links_two_splits_is_a_leak_unless_it_is_set_aside(facts, words):
    leak, aside = (
        found("leakage", evidence(*sound(), images("print", 1, name="x", split=split, **facts)))
        for split in ("train", "set_aside")
    )
    assert (leak.outcome, aside.outcome) == ("failed", "passed")
    assert words in leak.detail
    assert "Set aside for linking two splits: 1 image" in aside.detail


def test_one_image_in_two_splits_is_a_leak():
    again = sound()[1][:1].assign(split="train", subject="")
    assert "1 duplicate" in found("leakage", evidence(*sound(), again)).detail


@pytest.mark.parametrize(
    ("facts", "cause"),
    [
        ({"bytes": np.resize([50_000, 150_000], 40)}, "file size"),
        ({"width": 1279}, "dimensions"),
        ({"format": "PNG"}, "format"),
        ({"jpeg_tables": np.resize(["q75", "q80", "q95"], 40)}, "JPEG tables"),
    ],
)
def test_a_shortcut_in_any_split_is_named(facts, cause):
    decision = decide(evidence(*sound(), images("display", 40, split="train", **facts)), rules())
    assert decision.verdict == "insufficient_evidence"
    assert f"display can be told from bona fide by {cause} alone" in decision.reasons[0]


def test_properties_that_only_identify_subjects_are_no_shortcut():
    sizes = np.random.default_rng(0).integers(10**5, 10**6, (2, 20)).repeat(20, axis=1)
    parts = [images(label, 20, frames=20, bytes=own) for label, own in zip(["bona_fide", "print"], sizes, strict=True)]
    assert found("shortcut", evidence(*parts)).outcome == "passed"


def test_a_waiver_covers_its_own_species_alone_and_is_recorded():
    waived = rules(shortcut={"waivers": {"display": "screenshots are PNG"}})
    parts = [*sound(), images("display", 40, format="PNG")]
    decision = decide(evidence(*parts), waived)
    assert (decision.verdict, decision.waivers) == ("promoted", {"display": "screenshots are PNG"})
    assert not found("shortcut", evidence(*parts, images("plastic", 40, format="PNG")), waived).passed


def as_found(paths, labels):
    rows = []
    for path, label in zip(paths, labels, strict=True):
        with Image.open(path) as image:
            facts = {"width": image.width, "height": image.height, "jpeg_tables": str(image.quantization)}
        subject = "_".join(path.stem.split("_")[:3])
        rows.append(
            images(label, 1, name=path.name, subject=subject, group=subject, bytes=path.stat().st_size, **facts)
        )
    return evidence(*rows, champion=False)


def test_sidtd_as_published_has_a_shortcut(public_data):
    paths = sorted(public_data.glob("layouts/sidtd/templates/Images/*/*.jpg"))
    labels = ["bona_fide" if path.parent.name == "reals" else "composite" for path in paths]
    check = found("shortcut", as_found(paths, labels))
    assert not check.passed
    assert "composite can be told from bona fide by file size" in check.detail


def test_forgeries_saved_like_their_originals_have_none(public_data):
    table = pd.read_csv(public_data / "forgeries/labels.csv")
    scene = as_found([public_data / "forgeries" / path for path in table.path], table.label)
    assert found("shortcut", scene).outcome == "passed"
