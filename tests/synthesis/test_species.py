"""Each species leaves the trace that its physics should."""

import cv2
import numpy as np
import pytest

from idpad.synthesis.artefacts import PixelGrid
from idpad.synthesis.backgrounds import Backgrounds
from idpad.synthesis.captures import Rig, Subject, capture
from idpad.synthesis.cards import issue_card
from idpad.synthesis.countries import CARD_SIZE, DESIGNS
from idpad.synthesis.holders import invent_holder
from idpad.synthesis.paint import flat
from idpad.synthesis.printers import print_on_paper, print_on_plastic, printer
from idpad.synthesis.screens import TILE, sample_grid
from idpad.synthesis.tampering import make_composite, make_synthetic

GREY = flat(CARD_SIZE, (128, 128, 128))


def subject_of(country):
    rng = np.random.default_rng(0)
    holder, donor = invent_holder(rng, country), invent_holder(rng, country)
    return Subject(country, holder, issue_card(rng, country, holder), donor)


def strongest_period(signal):
    return len(signal) / np.abs(np.fft.rfft(signal - signal.mean())).argmax()


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize("flaw", [0.04, 1.19])
def test_a_composite_differs_inside_its_box_alone(name, flaw):
    subject, rng = subject_of(DESIGNS[name]), np.random.default_rng(1)
    donor = issue_card(rng, subject.country, subject.donor)
    for _ in range(3):
        composite, box = make_composite(rng, subject.country, subject.card, donor, flaw)
        changed = cv2.absdiff(composite, subject.card).max(axis=2)
        assert (changed[box.region] > 40).mean() > 0.01
        changed[box.region] = 0
        assert not changed.any()


def test_the_edit_box_is_where_the_capture_differs_from_the_bona_fide_one():
    subject, rig = subject_of(DESIGNS["arvenia"]), Rig(0, 0.0, (960, 540), Backgrounds())
    genuine, edited = (capture(np.random.default_rng(2), subject, label, rig) for label in ("bona_fide", "composite"))
    first, second = (cv2.imdecode(np.frombuffer(shot.jpeg, np.uint8), 1) for shot in (genuine, edited))
    changed = cv2.absdiff(first, second).max(axis=2) > 25
    assert cv2.boundingRect(changed.astype(np.uint8)) == pytest.approx(edited.edit_box, abs=25)


def test_moire_has_the_beat_period_of_lattice_and_sensor():
    wave = 1 + 0.5 * np.cos(2 * np.pi * np.arange(TILE) / TILE)
    grid = PixelGrid(np.broadcast_to(wave[None, :, None], (TILE, TILE, 3)), period=1.05, contrast=1)
    view = flat((420, 4), (100, 100, 100))
    sharp, soft = (sample_grid(view, grid, np.eye(3), blur)[0, :, 1].astype(float) for blur in (0.1, 0.8))
    assert strongest_period(sharp) == pytest.approx(1 / (1 - 1 / 1.05))
    assert sharp.std() > 20
    assert soft.std() < 1


def test_a_laser_print_of_flat_grey_has_the_printers_ruling():
    device = printer(0)
    sheet = print_on_paper(np.random.default_rng(0), GREY, device, flaw=0.1).pixels
    patch = sheet[400:656, 400:656, 0].astype(float)
    spectrum = np.abs(np.fft.fft2(patch - patch.mean()))
    peak = np.fft.fftfreq(256)[list(np.unravel_index(spectrum.argmax(), spectrum.shape))]
    assert 1 / np.hypot(*peak) == pytest.approx(device.period, rel=0.02)


def test_dye_sublimation_streaks_along_the_card_and_has_no_dots():
    patch = print_on_plastic(np.random.default_rng(0), GREY, printer(0), flaw=1).pixels[100:600, 100:600, 1]
    assert patch.std(axis=1).max() == 0
    assert patch.std(axis=0).min() > 3


def test_a_synthetic_card_nears_the_genuine_one_as_the_attacker_improves():
    subject = subject_of(DESIGNS["belmora"])
    crude, middling, fine = (
        cv2.absdiff(make_synthetic(np.random.default_rng(0), subject.country, subject.holder, flaw), subject.card)
        for flaw in (1.0, 0.4, 0.04)
    )
    assert crude.mean() > middling.mean() > fine.mean() > 0
