"""params.yaml as typed objects. The defaults and their meaning are written once, in that file."""

import difflib
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError

from .errors import InputError
from .vocabulary import BONA_FIDE, STAGES, Distance, Origin, Stage

DEFAULTS = Path(__file__).with_name("params.yaml")
MODEL_SECTIONS = {"species", "training", "segmenter", "border", "source", "prototypes", "calibration"}
"""Those that decide what model the data gives."""

_RESTORE = "`git checkout -- params.yaml` restores the settings of the last run."

Rate = Annotated[float, Field(gt=0, lt=1)]
Share = Annotated[float, Field(gt=0, le=1)]
Blocks = Annotated[int, Field(ge=1, le=64)]
Side = Annotated[int, Field(ge=32, le=2048)]
Text = Annotated[str, Field(min_length=1)]
Location = Annotated[str, Field(pattern=r"^(s3://[^/].*|[^:]+|[^:]*:[^/].*)$")]
SpeciesName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class Storage(Section):
    source: Location
    remote: Location
    publish: Location


class Intake(Section):
    origins: dict[str, Origin]
    columns: dict[str, str]
    labels: dict[str, str]
    one_per_person: bool
    threads: Annotated[int, Field(ge=1, le=256)]
    unlabelled_days: PositiveInt


class BonaFideQuality(Section):
    min_side: PositiveInt
    min_sharpness: NonNegativeFloat
    min_brightness: Annotated[float, Field(ge=0, le=255)]
    max_brightness: Annotated[float, Field(ge=0, le=255)]


class Validation(Section):
    min_side: PositiveInt
    bona_fide: BonaFideQuality
    hold_share: Share
    hold_min_images: PositiveInt


class Training(Section):
    seed: NonNegativeInt
    weights: Text | None
    min_subjects: PositiveInt
    min_type_subjects: NonNegativeInt
    recovered_weight: PositiveFloat
    max_images: Annotated[int, Field(ge=2)]
    full_every: NonNegativeInt
    stopping_share: Annotated[float, Field(ge=0, le=0.5)]


class Optimisation(Section):
    learning_rate: PositiveFloat
    schedule: Literal["cosine", "constant"]
    weight_decay: NonNegativeFloat
    epoch_steps: PositiveInt
    epochs: PositiveInt
    patience: PositiveInt


class Recipe(Optimisation):
    network: Text
    pretrained: bool
    width: PositiveFloat
    blocks: Blocks
    card: tuple[Side, Side]
    margin: Annotated[float, Field(ge=0, le=0.25)]
    framing: Literal["rectified", "masked", "padded"]
    validation_images: PositiveInt

    @model_validator(mode="after")
    def _weights_fit(self) -> Self:
        if self.pretrained and self.width != 1:
            raise ValueError("width must be 1.0 unless pretrained is false")
        return self


class StageRecipe(Recipe):
    method: Literal["linear_probe", "template", "fine_tune"]
    crop: Annotated[int, Field(ge=8, le=2048)] | None
    tiles: tuple[PositiveInt, PositiveInt] | None
    top_share: Share
    overview: Annotated[int | float, Field(ge=1, le=8)] | None
    overview_network: Text
    overview_blocks: Blocks
    forge: bool
    augmentation: Literal["light", "aggressive"]
    batch: Annotated[int, Field(ge=2)]

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.crop and self.crop > min(self.card):
            raise ValueError(f"crop must be at most the card's short side, {min(self.card)}")
        if self.method == "fine_tune" and self.overview and not isinstance(self.overview, int):
            raise ValueError(
                "overview must be a whole number for fine_tune. `idpad init --preset fine_tune` shows a recipe"
            )
        if self.method == "template" and (self.framing != "rectified" or self.margin):
            raise ValueError("the template method needs the framing to be rectified, with no margin")
        if self.framing != "rectified" and (self.forge or self.top_share < 1):
            raise ValueError("forge, and a top_share under 1, need the framing to be rectified")
        if self.tiles and not (self.crop and self.top_share == 1):
            raise ValueError(
                "tiles needs a crop and a top_share of 1, since an edit could lie between the tiles. Set tiles to null"
            )
        return self


class BorderRecipe(StageRecipe):
    method: Literal["template", "fine_tune"]


class SourceRecipe(StageRecipe):
    method: Literal["linear_probe", "fine_tune"]
    penalty: PositiveFloat
    int8: bool


class PrototypeRecipe(Recipe):
    method: Literal["shared", "fine_tune"]
    distance: Distance
    per_type: bool
    support: Annotated[int, Field(ge=2)]
    query: Annotated[int, Field(ge=2)]


class SegmenterTuning(Section):
    fine_tune: bool
    steps: PositiveInt
    max_images: PositiveInt


class Evaluation(Section):
    max_subjects: PositiveInt
    max_frames: PositiveInt


class Compute(Section):
    dask: Text | None
    torchrun: list[str]


class Disk(Section):
    keep_free_gb: NonNegativeFloat | None
    max_packs_gb: NonNegativeFloat | None


class VerdictLog(Section):
    url: Location | None
    days: PositiveInt


class Release(Section):
    approval: bool


class Timetable(BaseModel):
    cron: Text
    time_zone: Text

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, cron: str) -> str:
        fields = cron.split()
        # Libraries disagree on where a sixth field, the seconds, goes. Without it they all read the same times.
        if len(fields) == 6 and fields[0] != "0":
            raise ValueError(f"{cron!r} has a field for seconds. Give five fields, such as '0 2 * * *'")
        cron = " ".join(fields[1:] if len(fields) == 6 else fields)
        try:
            next(CronSim(cron, datetime.now(UTC)))
        except CronSimError, StopIteration:
            raise ValueError(f"{cron!r} is not a cron expression, such as '0 2 * * *'") from None
        return cron

    @field_validator("time_zone")
    @classmethod
    def _is_time_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except KeyError, ValueError, OSError:
            raise ValueError(f"{name!r} is not an IANA time zone, such as Europe/Madrid") from None
        return name


class Schedule(Section, Timetable):
    min_new_images: PositiveInt
    on_recovered: bool
    on_drift: bool
    max_age_days: PositiveInt | None
    webhook: Annotated[str, Field(pattern="^https?://")] | None


class Calibration(Section):
    target_apcer: Annotated[float, Field(ge=0, lt=1)]


class ProductionRules(Section):
    days: PositiveInt
    sample: PositiveInt
    max_rise: Rate


class ShortcutRules(Section):
    max_auc: Annotated[float, Field(gt=0.5, lt=1)]
    waivers: dict[str, Text]


class OnboardingRules(Section):
    max_apcer: Rate
    max_bpcer: Rate


class GateRules(Section):
    confidence: Annotated[float, Field(ge=0.5, lt=1)]
    max_apcer: Rate
    max_bpcer: Rate
    max_non_response: Rate
    max_eer: Rate | None
    max_bpcer_at: dict[Annotated[int, Field(ge=2)], Rate]
    required_species: list[str]
    significance: Rate
    gain_significance: Rate
    max_latency_ms: PositiveFloat
    production: ProductionRules
    shortcut: ShortcutRules
    onboarding: OnboardingRules


class Settings(Section):
    format: Literal[1, 2]
    storage: Storage
    disk: Disk
    species: dict[SpeciesName, Stage]
    intake: Intake
    validation: Validation
    training: Training
    segmenter: SegmenterTuning
    border: BorderRecipe
    source: SourceRecipe
    prototypes: PrototypeRecipe
    evaluation: Evaluation
    calibration: Calibration
    gate: GateRules
    release: Release
    verdict_log: VerdictLog
    compute: Compute
    schedule: Schedule

    @model_validator(mode="after")
    def _names_are_declared(self) -> Self:
        if BONA_FIDE in self.species:
            raise ValueError(f"species: {BONA_FIDE} is not an attack species; remove it")
        if self.prototypes.method == "shared" and self.source.method != "linear_probe":
            raise ValueError("prototypes.method: shared needs the source's linear_probe. Set it to fine_tune")
        named = {
            "gate.required_species": set(self.gate.required_species),
            "gate.shortcut.waivers": set(self.gate.shortcut.waivers),
            "intake.labels": set(self.intake.labels.values()) - {BONA_FIDE},
        }
        for key, names in named.items():
            if unknown := sorted(names - set(self.species)):
                raise ValueError(f"{key}: {unknown[0]!r} is not one of the species: {', '.join(self.species)}")
        return self


def load_settings(path: Path) -> Settings:
    try:
        written = YAML(typ="safe").load(path)
    except (OSError, YAMLError) as error:
        raise InputError(f"{path.name} cannot be read: {error}\n{_RESTORE}") from error
    if not isinstance(written, dict):
        raise InputError(
            f"{path.name} must hold sections such as `storage:`; `idpad init` writes an example. {_RESTORE}"
        )
    if isinstance(written.get("format"), int) and written["format"] > _defaults()["format"]:
        raise InputError(f"{path.name} was written by a newer idpad. Upgrade idpad to use it.")
    return settings_with(written if written.get("format", 1) != 1 else _from_format_1(written))


def stored_settings(sections: Mapping[str, Any]) -> Settings:
    """The settings that a bundle's lineage records, whichever release wrote it."""
    return settings_with(_from_format_1(sections) | {"gate": {"required_species": []}})


def read_preset(name: str) -> dict[str, Any]:
    """What `idpad init --preset NAME` changes in params.yaml."""
    return YAML(typ="safe").load(DEFAULTS.with_name("presets.yaml"))[name]


def _from_format_1(written: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 had no `method`. A file that has any stage's settings goes on fine-tuning, with the defaults of then."""
    stages = [written[name] for name in STAGES if isinstance(written.get(name), Mapping)]
    fine_tunes = stages and not any("method" in section for section in stages)
    return _overlay(read_preset("fine_tune") if fine_tunes else {}, written)


def settings_with(changes: Mapping[str, Any], name: str = "params.yaml") -> Settings:
    """The defaults with `changes` laid over them, section by section."""
    try:
        return Settings.model_validate(_overlay(_defaults(), changes))
    except ValidationError as error:
        faults = "".join(f"\n  {_explain(fault)}" for fault in error.errors())
        raise InputError(f"{name} is not valid:{faults}") from None


@cache
def _defaults() -> dict[str, Any]:
    return YAML(typ="safe").load(DEFAULTS)


def _overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        # These two are lists to the user, from which an entry can be removed.
        nested = key not in ("species", "origins") and isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _overlay(base[key], value) if nested else value
    return merged


def _explain(fault: ErrorDetails) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        section: Any = _defaults()
        for name in fault["loc"][:-1]:
            section = section[name]
        nearest = difflib.get_close_matches(str(fault["loc"][-1]), section, n=1, cutoff=0)
        return f"{key}: no such setting. Did you mean {nearest[0]}?"
    if fault["type"] == "value_error":
        return f"{key}: {fault['ctx']['error']}".removeprefix(": ")
    if key.startswith("storage."):
        return f"{key}: must be a folder or s3://bucket/prefix (got {fault['input']!r})"
    return f"{key}: {fault['msg']} (got {fault['input']!r})"
