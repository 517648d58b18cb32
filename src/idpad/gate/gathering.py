"""Collects the evidence on the candidate that the DVC stages left in the workspace."""

import pandas as pd

from ..dataset.catalog import among, read_catalog
from ..dataset.index import Index
from ..dataset.jobs import score_images
from ..dataset.samples import as_judged, spread
from ..metrics.wording import counted
from ..monitoring.captures import recent_captures, score_captures
from ..registry.models import Registry
from ..serving.bundle import Bundle, Lineage
from ..stages.plans import LEFT_OUT, SCORES
from ..vocabulary import BONA_FIDE
from ..workspace import Workspace
from .evidence import Champion, Evidence
from .results import was_bona_fide
from .trial import try_bundle

VETTED_PER_BATCH = 300


def gather_evidence(workspace: Workspace, index: Index, candidate: Bundle) -> Evidence:
    model, registry = candidate.contents.model, Registry(workspace.registry)
    whole = read_catalog(workspace.catalog)
    catalog = as_judged(whole, workspace.settings.evaluation)
    scores = pd.read_parquet(workspace.candidate / SCORES)
    left_out = pd.read_parquet(workspace.candidate / "calibration" / LEFT_OUT)["score"]
    onboarded = catalog.loc[left_out.index].assign(candidate=left_out)
    champion, production = None, pd.DataFrame(columns=["document_type", "candidate", "champion"])
    if reigning := registry.champion():
        bundle, then = registry.bundle(reigning), registry.catalog_of(reigning)
        must_go = _why_it_must_go(
            len(registry.disowned(reigning, whole)), bundle.contents.lineage, candidate.contents.lineage
        )
        champion = Champion(reigning, pd.DataFrame(), then, must_go)
        unvetted = catalog[(catalog["label"] == BONA_FIDE) & ~was_bona_fide(catalog, champion) & ~catalog["confirmed"]]
        asked = scores.index.union(spread(unvetted, ["batch", "document_type"], VETTED_PER_BATCH).index)
        champion = Champion(reigning, score_images(workspace, bundle, catalog.loc[asked]), then, must_go)
        onboarded["champion"] = score_images(workspace, bundle, onboarded[~among(onboarded.index, then.index)])["score"]
        production = _compare_on_captures(workspace, index, model, reigning)
    covered = candidate.design.covered
    return Evidence(catalog, scores, covered, try_bundle(workspace, model), champion, production, onboarded)


def _why_it_must_go(disowned: int, champion: Lineage, candidate: Lineage) -> str | None:
    if disowned:
        return f"it trained on {counted(disowned, 'image')} since erased, withdrawn or relabelled"
    refreshed = [name for name, stage in champion.stages.items() if stage.parent and not candidate.stages[name].parent]
    same_recipes = all(champion.settings[name] == candidate.settings[name] for name in refreshed)
    return f"a full retrain of {' and '.join(refreshed)} was due" if refreshed and same_recipes else None


def _compare_on_captures(workspace: Workspace, index: Index, candidate: str, champion: str) -> pd.DataFrame:
    captures = recent_captures(workspace, index)
    before, after = (score_captures(workspace, model, captures) for model in (champion, candidate))
    both = before[["document_type", "score"]].rename(columns={"score": "champion"})
    return both.join(after["score"].rename("candidate"), how="inner")
