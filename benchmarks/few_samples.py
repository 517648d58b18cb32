"""How long the default workspace takes to learn a new attack and a new document type from a few images.

Its limit on BPCER is so wide that pins may raise the threshold almost freely, so it gives times and no catch rate.
"""

from collections.abc import Iterator
from dataclasses import replace

import cards
from nightly import ARCHIVE, OWN, PAD
from rows import alone
from workspaces import idpad, run_to_a_verdict, timed

from idpad.synthesis.sets import generate_set


def measure() -> Iterator[str]:
    attacks = replace(ARCHIVE, labels=("display",), skill=0.8, devices=cards.TEST.devices)
    samples = OWN / "recovered"
    generate_set(replace(attacks, subjects=6, first_subject=3000), samples)
    (labels := samples / "labels.csv").write_text(labels.read_text().replace(",display,", ",oled,"))
    adding, run = timed(idpad, "add", samples, "--origin", "attacker", "--pin", "-w", PAD), run_to_a_verdict(PAD)
    yield alone("From `add` of six pinned attacks to the verdict", adding + run.seconds, "s")

    few = replace(ARCHIVE, subjects=5, first_subject=2000, frames=4, countries=cards.UNSEEN[:1])
    folder = cards.generated_folder(replace(few, labels=("bona_fide", "print", "display", "plastic")))
    yield alone(
        "`idpad onboard` of a type, from 80 images",
        run_to_a_verdict(PAD, "onboard", few.countries[0], folder).seconds,
        "s",
    )
