"""Stores the candidate, runs the gate on it, and writes its report and its ledger entry."""

from datetime import UTC, datetime

import pandas as pd

from ..dataset.catalog import among, read_catalog, version_of
from ..dataset.index import Index
from ..dataset.samples import is_held_out, is_judged
from ..files import short_digest
from ..gate.check import Check
from ..gate.decision import Decision, decide
from ..gate.evidence import Evidence
from ..gate.results import held_out_results, wrong
from ..registry.ledger import Entry, Rates, Verdict
from ..registry.models import Registry
from ..report.run_page import RunRecord, write_report
from ..serving.bundle import Bundle, Contents
from ..stages.evidence import gather_evidence, read_thresholds
from ..stages.export import read_candidate
from ..stages.seen_subjects import seen_subjects, source_network
from ..vocabulary import BONA_FIDE, STAGES
from ..workspace import Workspace
from .attempts import attempt_digest, rules_digest
from .stored_scores import score_table, scores_folder, store_scores

_NOTHING_LEARNT = "Nothing could be trained: that needs bona fide images and attacks in which a card is found."


def register(workspace: Workspace) -> str:
    """Store the candidate, whatever the gate will say, so that `idpad score --model` can use it."""
    registry, bundle = Registry(workspace.registry), read_candidate(workspace)
    registry.save_catalog(bundle.contents.lineage.data_version, read_catalog(workspace.catalog))
    return registry.put(bundle)


def judge(workspace: Workspace, index: Index) -> tuple[Entry, RunRecord | None]:
    """The entry that the ledger is to get. Nothing has changed until it is recorded."""
    registry, bundle = Registry(workspace.registry), read_candidate(workspace)
    model, lineage, champion = bundle.contents.model, bundle.contents.lineage, registry.champion()
    network = source_network(bundle.contents)
    registered = (network, bundle.config.networks["source"].framing == "whole") if lineage.registered else None
    entry = Entry(
        event="unchanged",
        model=model,
        champion=champion,
        data_version=lineage.data_version,
        attempt=attempt_digest(workspace, lineage.data_version, registered),
        registered=lineage.registered,
        full=not any(stage.parent for stage in lineage.stages.values()),
        reasons=["The new data changed nothing in the champion."],
    )
    if model == champion:
        return entry, None

    evidence = gather_evidence(workspace, index, bundle)
    decision = decide(evidence, workspace.settings.gate)
    if not evidence.covered:
        # Every failure would be a symptom of this.
        lack = Check(name="coverage", outcome="insufficient_evidence", detail=_NOTHING_LEARNT)
        decision = Decision(checks=[lack, *(check for check in decision.checks if check.outcome != "failed")])
    if refusal := _check_rolled_back(registry, bundle):
        decision = decision.model_copy(update={"checks": [refusal, *decision.checks]})
    test_set = version_of(evidence.catalog.loc[is_held_out(evidence.catalog), ["label"]])
    attempts = 1 + sum(earlier.test_set == test_set for earlier in registry.ledger.entries())
    record = _record(workspace, index, bundle, evidence, decision, attempts)
    report = workspace.reports / f"{datetime.now(UTC):%Y-%m-%d-%H%M%S}-{model}.html"
    write_report(record, report)

    verdict: Verdict = decision.verdict
    reasons = decision.reasons
    if why := _why_it_waits(workspace, evidence, decision):
        verdict, reasons = "awaiting_approval", [f"{why} Run `idpad approve` to put it live.", *reasons]
    if registered:
        named = f"Subjects named as seen by it, and left out: {len(seen_subjects(index, network)):,}."
        reasons = [*reasons, f"It is a registered model, and its training data is unknown. {named}"]
    outcome = {
        "event": verdict,
        "champion": model if verdict == "promoted" else champion,
        "reasons": reasons,
        "terms": rules_digest(workspace),
        "test_set": test_set,
        "reference": decision.reference,
        "checks": [check.model_dump(mode="json") for check in decision.checks],
        "waivers": decision.waivers,
        "report": str(report.relative_to(workspace.root)),
        "held_out_images": int(is_held_out(evidence.catalog).sum()),
        "confidence": record.rules.confidence,
    }
    entry = entry.model_copy(update=outcome)
    # Scores that failed their check are incomplete, and give no figures.
    if all(check.passed for check in decision.checks if check.name == "scores"):
        doubted = any(check.name == "labels" and not check.passed for check in decision.checks)
        entry.rates = _rates(evidence, model, with_champion=not doubted)
        judged = evidence.catalog[is_judged(evidence.catalog)]
        table = score_table(judged, evidence.scores, evidence.champion and evidence.champion.scores)
        store_scores(scores_folder(workspace), index, entry.report_name, table)
    return entry, record


def _rates(evidence: Evidence, model: str, with_champion: bool) -> dict[str, Rates]:
    """A doubted batch may be attacks, whose rejection would show as a rise in the champion's BPCER."""
    held_out = held_out_results(evidence)

    def rates_of(column: str) -> Rates:
        answered = held_out[held_out[column].notna()]
        errors = answered.assign(wrong=wrong(answered, column)).groupby("label")["wrong"].mean().to_dict()
        bpcer = errors.pop(BONA_FIDE, None)
        return Rates(apcer=max(errors.values(), default=None), bpcer=bpcer)

    return {model: rates_of("candidate")} | (
        {evidence.champion.model: rates_of("champion")} if evidence.champion and with_champion else {}
    )


def _check_rolled_back(registry: Registry, candidate: Bundle) -> Check | None:
    """New thresholds give a new id, so the networks that a rolled-back model brought with it are looked for too."""

    def networks(contents: Contents) -> set[str]:
        # Prototypes without weights only scale the frozen features, which decides nothing.
        learnt = STAGES if "prototypes.safetensors" in contents.checksums else ("border", "source")
        return {contents.checksums.get(f"{stage}.onnx", "") for stage in learnt} - {""}

    champion = registry.champion()
    brought = networks(candidate.contents) - (networks(registry.contents(champion)) if champion else set())
    for model in sorted(registry.ledger.rolled_back()):
        if model == candidate.contents.model:
            return Check(name="rollback", outcome="failed", detail=f"Model {model} was rolled back, and stays out.")
        if brought & networks(registry.contents(model)):
            detail = f"It holds a network of {model}, which was rolled back. New images or settings will retrain it."
            return Check(name="rollback", outcome="failed", detail=detail)
    return None


def _why_it_waits(workspace: Workspace, evidence: Evidence, decision: Decision) -> str | None:
    if decision.verdict == "awaiting_approval":
        return "The evidence cannot decide, so a person must weigh the reasons that follow."
    if decision.verdict != "promoted":
        return None
    approved = evidence.champion.catalog.index if evidence.champion else pd.Index([])
    if not among(evidence.onboarded.index, approved).all():
        return "It passed the gate. What was onboarded is provisional, since so few people prove no bound."
    return "It passed the gate. release.approval is on." if workspace.settings.release.approval else None


def _record(
    workspace: Workspace, index: Index, bundle: Bundle, evidence: Evidence, decision: Decision, attempts: int
) -> RunRecord:
    lineage = bundle.contents.lineage
    config = bundle.config
    starts = {f"{name} network": "left out" for name in lineage.stages}
    for name in config.networks:
        parent = lineage.stages[name].parent
        starts[f"{name} network"] = f"warm start from {parent}" if parent else "full training"
    if lineage.registered:
        starts = {"network": "registered; its training data is unknown"}
    return RunRecord(
        model=bundle.contents.model,
        data_version=lineage.data_version,
        decision=decision,
        evidence=evidence,
        rules=workspace.settings.gate,
        thresholds=read_thresholds(workspace),
        lineage={
            "parent model": lineage.parent or "none",
            "code version": lineage.code_version,
            "settings": short_digest(lineage.settings),
            **starts,
        },
        quarantine=index.quarantine_counts(),
        uncovered=config.uncovered,
        attempts=attempts,
        time=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
    )
