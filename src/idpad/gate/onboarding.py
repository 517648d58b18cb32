"""What `idpad onboard` added has too few people for a bound, so it is held to plain rates."""

from collections.abc import Iterator

from ..metrics.wording import counted, percent
from ..settings import GateRules
from ..vocabulary import BONA_FIDE
from .check import Check, passed_if
from .evidence import Evidence
from .results import wrong


def check_onboarding(evidence: Evidence, rules: GateRules) -> Iterator[Check]:
    for (document_type, label), images in evidence.onboarded.groupby(["document_type", "label"]):
        rate, limit = (
            ("BPCER", rules.onboarding.max_bpcer) if label == BONA_FIDE else ("APCER", rules.onboarding.max_apcer)
        )
        value = float(wrong(images, "candidate").mean())
        detail = (
            f"Provisional: on {document_type}, the {rate} of {label} is {percent(value)} over "
            f"{counted(len(images), 'onboarded image')}, each person left out in turn; the limit is {percent(limit)}."
        )
        if value > limit:
            detail += f" Onboard more images, or run `idpad withdraw {images.batch.iloc[0]}`."
        name = f"onboarding.{document_type}.{label}"
        yield Check(name=name, outcome=passed_if(value <= limit), detail=detail, value=value, limit=limit, unit="rate")
