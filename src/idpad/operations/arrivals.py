"""What the user should know at once of the images that they have just added."""

from dataclasses import dataclass

from ..dataset.catalog import read_catalog
from ..dataset.index import open_index
from ..intake.batches import list_notices, list_quarantine
from ..intake.ingest import ADD, Tally
from ..registry.models import Registry
from ..workspace import Workspace


@dataclass(frozen=True)
class Arrival:
    problems: list[str]
    without_subject: int
    recovered: int
    champion_misses: int | None
    """Of the recovered attacks. None without any, or without a champion."""


def describe_arrival(workspace: Workspace, tally: Tally) -> Arrival:
    with open_index(workspace) as index:
        kept_out = [f"{each.path}: {each.reason}" for each in list_quarantine(index) if each.batch in tally.batches]
        problems = list_notices(index, ADD) + kept_out
        sighted = [
            image
            for batch in tally.batches
            for (image,) in index.execute("SELECT image FROM sightings WHERE batch = ?", (batch,))
        ]
    catalog = read_catalog(workspace.catalog)
    added = catalog[catalog.index.isin(sighted)]
    recovered, registry, misses = added[added["origin"] == "attacker"], Registry(workspace.registry), None
    if len(recovered) and (champion := registry.champion()):
        from ..dataset.jobs import score_images

        misses = int((score_images(workspace, registry.bundle(champion), recovered)["score"] > 0).sum())
    return Arrival(problems, int((added["subject"] == "").sum()), len(recovered), misses)
