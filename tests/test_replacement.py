"""When a candidate may replace the champion without a gain."""

import pytest

from idpad.serving.bundle import Contents, Lineage, StageLineage
from idpad.settings import MODEL_SECTIONS, read_preset, settings_with
from idpad.stages.evidence import replacement_reason
from idpad.vocabulary import STAGES


def model(preset="default", parent=None, network="a", registered=False, seed=0):
    settings = settings_with(read_preset(preset) | {"training": {"seed": seed}})
    stages = {
        name: StageLineage(digest="", parent=parent if name == "border" else None, warm_starts=0) for name in STAGES
    }
    sections = settings.model_dump(mode="json", include=MODEL_SECTIONS)
    lineage = Lineage(
        data_version="", code_version="", parent=None, stages=stages, settings=sections, registered=registered
    )
    return Contents(format=2, checksums={"source.onnx": network * 64}, lineage=lineage)


@pytest.mark.parametrize(
    ("champion", "candidate", "reason"),
    [
        (model("fine_tune", parent="m"), model("fine_tune"), "a full retrain of border was due"),
        (model("fine_tune", parent="m"), model("fine_tune", seed=1), None),
        (model("fine_tune", parent="m"), model("fine_tune", registered=True), None),
        (model(parent="m"), model(), None),
        (model(registered=True), model(), None),
        (model(registered=True), model(registered=True, network="b"), None),
        (model(registered=True), model(registered=True), "the same model was registered again, for the current data"),
    ],
)
def test_only_a_chain_of_warm_starts_or_the_same_registered_model_needs_no_gain(champion, candidate, reason):
    assert replacement_reason(0, champion, candidate) == reason
