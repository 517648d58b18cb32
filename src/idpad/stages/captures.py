"""Scores for recent unlabelled captures. No pixel is stored, and results are kept only while a capture is sampled."""

import time

import pandas as pd

from .. import __version__
from ..dataset.columns import ImageLabels
from ..dataset.index import Index
from ..files import sha256
from ..imaging.decoding import MAX_BYTES
from ..parallel import map_threads
from ..registry.models import Registry
from ..storage.store import RefusedError, uri_reader
from ..workspace import Workspace
from .cache import cached_rows
from .image_sources import Address, ImageSource
from .inference import map_job
from .jobs import Row, ScoreCaptures
from .logged_verdicts import least_sure
from .result_files import delete_results


def recent_captures(workspace: Workspace, index: Index) -> pd.DataFrame:
    """A sample, indexed by keyed hash, with `uri`, `cropped` and the `named_type` that a label file gave."""
    return _with_labels(_unlabelled(workspace, index).head(workspace.settings.gate.production.sample))


def captures_to_review(workspace: Workspace, index: Index, champion: str) -> pd.DataFrame:
    """`recent_captures`, and those outside that sample on which the verdict log shows the champion to be unsure.

    The log has no pixels, so each is looked for among the source's unlabelled captures, by its size and hash.
    """
    every, rules = _unlabelled(workspace, index), workspace.settings.gate.production
    unsure = least_sure(workspace, champion)
    sizes = {file.uri: file.size for file in index.unlabelled_references()} if unsure else {}
    rest = every.iloc[rules.sample :]
    likely = rest[rest["uri"].map(sizes).isin(set(unsure.values()))].head(10 * len(unsure))
    read = uri_reader(threads := workspace.settings.intake.threads)

    def is_unsure(uri: str) -> bool:
        try:
            return sha256(read(uri)) in unsure
        except RefusedError:
            return False

    found = list(map_threads(is_unsure, likely["uri"].tolist(), "Finding logged captures", threads))
    return _with_labels(pd.concat([every.head(rules.sample), likely.loc[found]]))


def _unlabelled(workspace: Workspace, index: Index) -> pd.DataFrame:
    """In the order of their keyed hashes, which is as good as random."""
    rows = index.unlabelled_files(time.time() - workspace.settings.gate.production.days * 86400, MAX_BYTES)
    rows.index = pd.Index(
        [index.keyed(uri + tag) for uri, tag in zip(rows["uri"], rows["tag"], strict=True)], dtype=str
    )
    return rows.sort_index()


def _with_labels(rows: pd.DataFrame) -> pd.DataFrame:
    labels = list(map(ImageLabels.load, rows["labels"]))
    return rows[["uri", "modified"]].assign(
        cropped=[each.cropped for each in labels], named_type=[each.document_type for each in labels]
    )


def score_captures(workspace: Workspace, model_id: str, captures: pd.DataFrame) -> pd.DataFrame:
    """`captures` with `score` and `document_type`, less those that are gone or are no image."""

    uris, read = captures["uri"].to_dict(), uri_reader(workspace.settings.intake.threads)
    source = ImageSource(
        lambda name: read(uris[name]), lambda name: Address.of_uri(uris[name]), workspace.capture_results
    )
    delete_results(source.results, lambda name: name not in uris)

    def score_all(new: pd.DataFrame) -> list[Row]:
        job = ScoreCaptures(Registry(workspace.registry).bundle(model_id))
        return map_job(workspace, job, source, list(new["cropped"].items()))

    cache = workspace.cache / f"captures-{__version__}-{model_id}.parquet"
    scored = cached_rows(cache, captures, score_all, list(ScoreCaptures.columns), forget_others=True)
    scored = captures.join(scored.astype(ScoreCaptures.columns))
    scored["document_type"] = scored["named_type"].where(scored["named_type"] != "", scored["document_type"])
    return scored[scored["readable"]]
