"""How long the default workspace takes to learn a new attack and a new document type from a few images."""

import json
import subprocess
from collections.abc import Iterator
from dataclasses import replace

import cards
from nightly import ARCHIVE, OWN, PAD
from rows import alone, sized
from workspaces import IDPAD, idpad, run_to_a_verdict, timed

from idpad.synthesis.sets import generate_set


def measure() -> Iterator[str]:
    attacks = replace(ARCHIVE, labels=("display",), skill=0.8, devices=cards.TEST.devices)
    later = cards.generated_folder(replace(attacks, subjects=(count := sized(50)), first_subject=4000))

    def caught() -> int:
        verdicts = subprocess.check_output([IDPAD, "score", later, "-w", PAD, "--json"]).splitlines()
        return sum(json.loads(verdict)["decision"] == "attack" for verdict in verdicts)

    before, samples = caught(), OWN / "recovered"
    generate_set(replace(attacks, subjects=6, first_subject=3000), samples)
    (labels := samples / "labels.csv").write_text(labels.read_text().replace(",display,", ",oled,"))
    adding, run = timed(idpad, "add", samples, "--origin", "attacker", "--pin", "-w", PAD), run_to_a_verdict(PAD)
    work = f"From `add` of six pinned attacks to the verdict ({run.answer['verdict']})"
    yield alone(f"{work}: {caught()} of {count} more are caught, {before} before", adding + run.seconds, "s")

    few = replace(ARCHIVE, subjects=5, first_subject=2000, frames=4, countries=cards.UNSEEN[:1])
    folder = cards.generated_folder(replace(few, labels=("bona_fide", "print", "display", "plastic")))
    yield alone(
        "`idpad onboard` of a type, from 80 images",
        run_to_a_verdict(PAD, "onboard", few.countries[0], folder).seconds,
        "s",
    )
