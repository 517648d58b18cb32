"""Thirty unattended nights on generated cards, with an operator who acts only on what idpad says.

    python benchmarks/nights.py

It fails on a bad promotion or a lost image. A promotion is bad if the model learnt a wrong label, or if its error
on people whom the workspace never saw is over the gate's limits.
"""

import re
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import cards
import pandas as pd
from workspaces import IDPAD, QUIET, idpad, scratch

from idpad import Detector
from idpad.dataset.packs import open_packs
from idpad.files import sha256
from idpad.operations.creation import change_settings
from idpad.registry.models import Registry
from idpad.subprocesses import managed_process
from idpad.synthesis.sets import COUNTRIES, SetPlan, generate_set
from idpad.vocabulary import BONA_FIDE
from idpad.workspace import Workspace

PLAN = SetPlan(3, labels=(BONA_FIDE, "print"), countries=COUNTRIES[:1], skill=0.1, size=(640, 360), seed=3)
SETTINGS = {
    "border": {"card": [336, 208], "top_share": 0.015, "epochs": 1, "epoch_steps": 150},
    "source": {
        "card": [336, 208],
        "network": "vit_small_patch14_dinov2.lvd142m",
        "blocks": 3,
        "tiles": [5, 3],
        "overview": None,
    },
    "schedule": {"min_new_images": 40},
}
# What arrives beside each night's three people: the prefix, and how the cards differ.
ARRIVALS = {
    1: ("production", {"subjects": 100}),
    6: ("attacker", {"subjects": 50, "labels": ("composite",)}),
    11: ("production", {"subjects": 20, "labels": ("print",)}),
    15: ("production", {"subjects": 60, "countries": COUNTRIES[1:2]}),
    19: ("production", {"subjects": 8}),
    24: ("attacker", {"subjects": 30, "labels": ("plastic",)}),
}
MISLABELLED, BROKEN, ERASURE, SCHEDULER, KILLED = 11, 19, 27, 30, {3: 4, 6: 25, 15: 12, 21: 5, 24: 30}
RUN = "import sys; from idpad.flows.run import run; run(sys.argv[1], scheduled=True)"


class Site:
    def __init__(self, root: Path) -> None:
        idpad("init", root, "--preset", "small")
        change_settings(root / "params.yaml", SETTINGS)
        self.workspace, self.registry = Workspace(root), Registry(root / "registry")
        self.truth = pd.DataFrame()
        self.expected: set[str] = set()

    def deliver(self, night: int, prefix: str, changes: dict) -> None:
        folder = self.workspace.root / f"inbox/{prefix}/{night}-{len(changes)}"
        generate_set(replace(PLAN, first_subject=1000 * night + 500 * bool(changes), **changes), folder)
        table = pd.read_csv(folder / "labels.csv")
        table.index = [sha256((folder / path).read_bytes()) for path in table["path"]]
        self.truth = pd.concat([self.truth, table])
        if changes and night == MISLABELLED:
            table.assign(label=BONA_FIDE).to_csv(folder / "labels.csv", index=False)
        elif changes and night == BROKEN:
            for path in table["path"][:12]:
                (folder / path).write_bytes((folder / path).read_bytes()[:2000])
        else:
            self.expected |= set(table.index)

    def run(self, night: int) -> None:
        command = [sys.executable, "-c", RUN, str(self.workspace.root)]
        if night in KILLED:
            with subprocess.Popen(command, **QUIET) as doomed:
                time.sleep(KILLED[night])
                doomed.kill()
        if night != SCHEDULER:
            subprocess.run(command, check=True, **QUIET)
            return
        earlier = self.status()["last_run"]["started"]
        with managed_process([IDPAD, "schedule", "--cron", "* * * * *", "-w", str(self.workspace.root)], **QUIET):
            while (last := self.status()["last_run"])["started"] == earlier or last["outcome"] == "running":
                time.sleep(5)

    def status(self) -> dict:
        return idpad("status", "-w", self.workspace.root)

    def settle_doubted_batches(self) -> str:
        """Look at each batch that the gate doubts, and confirm or withdraw it."""
        catalog, done = pd.read_parquet(self.workspace.catalog), ""
        for batch in re.findall(r"idpad withdraw ([\d-]+)", " ".join(self.registry.ledger.last_attempt().reasons)):
            labels = catalog.loc[catalog["batch"] == batch, "label"]
            is_right = (labels == self.truth.loc[labels.index, "label"]).all()
            idpad("confirm" if is_right else "withdraw", batch, "-w", self.workspace.root)
            done += f", batch {'confirmed' if is_right else 'withdrawn'}"
        return done

    def audit(self, champion: str) -> str:
        trained, rules = self.registry.training_images(champion), self.workspace.settings.gate
        assert (trained["label"] == self.truth.loc[trained.index, "label"]).all(), "it learnt a wrong label"
        detector, errors = Detector(self.workspace.root, None), {}
        for (country, label), _ in trained.groupby(["document_type", "label"]):
            unseen = cards.generated_folder(
                replace(PLAN, subjects=40, first_subject=90_000, countries=(country,), labels=(label,))
            )
            wrong = [
                (detector.score(path).decision == BONA_FIDE) != (label == BONA_FIDE) for path in unseen.rglob("*.jpg")
            ]
            errors.setdefault(label, []).extend(wrong)
        rates = {label: sum(wrong) / len(wrong) for label, wrong in errors.items()}
        assert all(
            rate <= (rules.max_bpcer if label == BONA_FIDE else rules.max_apcer) for label, rate in rates.items()
        ), rates
        return ", ".join(f"{label} {rate:.0%}" for label, rate in rates.items())


def main() -> None:
    with scratch() as folder:
        site, champion = Site(folder / "pad"), None
        root = site.workspace.root
        print(
            "| night | outcome | images | disk, MB | a new champion's errors on unseen people |\n|---|---|---|---|---|"
        )
        for night in range(1, 31):
            site.deliver(night, "production", {})
            if night in ARRIVALS:
                site.deliver(night, *ARRIVALS[night])
            if night == ERASURE:
                subject = site.truth.loc[site.registry.training_images(champion).index[0], "subject"]
                idpad("erase", subject, "--yes", "-w", root)
                site.expected -= set(site.truth.index[site.truth["subject"] == subject])
            site.run(night)
            status = site.status()
            outcome = status["last_run"]["outcome"]
            assert outcome != "failed", status
            if outcome == "rejected":
                outcome += site.settle_doubted_batches()
            if outcome == "awaiting_approval":
                idpad("approve", "-w", root)
                outcome, status = "approved", site.status()
            catalog, packs = pd.read_parquet(site.workspace.catalog), open_packs(site.workspace)
            assert set(catalog.index) == site.expected, "an image was lost, or one is there that should not be"
            assert all(packs.read(image) for image in catalog.index)
            audit = site.audit(champion := status["champion"]) if status["champion"] != champion else ""
            used = sum(
                path.stat().st_size
                for path in root.rglob("*")
                if path.is_file() and not {"inbox", "remote"} & set(path.parts)
            )
            killed = " after a kill" * (night in KILLED)
            print(f"| {night} | {outcome}{killed} | {len(catalog)} | {used / 1e6:.0f} | {audit} |", flush=True)


if __name__ == "__main__":
    main()
