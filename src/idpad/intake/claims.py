"""A claim: everything that label files, flags and folder names say of one image."""

import difflib
import json
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, get_args

from ..errors import InputError
from ..settings import Settings
from ..spellings import usual_label
from ..tables import plain_name
from ..vocabulary import BONA_FIDE, Origin

_NO_SPECIES = "a recovered attack needs its species; give it a label or a folder such as print/"


class Claim(NamedTuple):
    label: str = ""
    subject: str = ""
    donor: str = ""
    document_type: str = ""
    device: str = ""
    origin: str = ""
    quad: str = ""
    edit_box: str = ""
    cropped: bool = False
    pinned: bool = False
    one_per_person: bool = False
    support: bool = False
    stated: bool = False
    """False if its label rests on folder names alone."""
    fault: str = ""
    """Why the claim cannot be used, with the place to mend."""

    def vetted(self) -> "Claim":
        if self.origin == "attacker" and not self.label:
            return self._replace(fault=self.fault or _NO_SPECIES)
        if self.label == BONA_FIDE and (self.origin == "attacker" or self.pinned):
            return self._replace(
                fault=self.fault or "a recovered or pinned attack cannot be bona fide; mend its label or its origin"
            )
        return self

    def over(self, earlier: "Claim") -> "Claim":
        """This claim, with what it leaves unsaid taken from an earlier one on the same bytes."""
        if earlier.fault or self.fault not in ("", _NO_SPECIES):
            return self
        said: dict[str, Any] = {
            name: value for name, value in self._asdict().items() if value and (name, value) != ("origin", "production")
        }
        if earlier.stated and not self.stated:
            said.pop("label", None)
        said["fault"] = ""
        return earlier._replace(**said).vetted()

    def dump(self) -> str:
        return json.dumps({name: value for name, value in zip(self._fields, self, strict=True) if value})

    @classmethod
    def load(cls, text: str) -> "Claim":
        return cls(**json.loads(text))


class Statement(NamedTuple):
    """One row of a label file, one sidecar, or a command's flags, as text."""

    where: str
    fields: Mapping[str, str]


TEXT_COLUMNS = ("label", "subject", "donor", "document_type", "device", "origin", "quad", "edit_box")
FLAG_COLUMNS = ("cropped", "pinned", "one_per_person", "support")
COLUMNS = ("path", *TEXT_COLUMNS, *FLAG_COLUMNS)

_TRUTH = dict.fromkeys(("true", "yes", "y", "t", "1", "1.0"), True)
_TRUTH |= dict.fromkeys(("false", "no", "n", "f", "0", "0.0"), False)
_NUMBERS = {"quad": 8, "edit_box": 4}
# `live/` or `real/` may as well name a traffic stream, and a wrong bona fide label is the costly mistake.
_BONA_FIDE_FOLDERS = {BONA_FIDE, "bonafide", "genuine"}
_ATTACK_FOLDERS = {"attack", "attacks"}


class ClaimReader:
    def __init__(self, settings: Settings) -> None:
        self.known = [BONA_FIDE, *settings.species]
        self._own = {label: label for label in self.known}
        self._own |= {plain_name(theirs): ours for theirs, ours in settings.intake.labels.items()}
        self._origins = {origin: origin for origin in get_args(Origin)} | settings.intake.origins
        self._one_per_person = settings.intake.one_per_person

    def combine(self, statements: Sequence[Statement], folders: Sequence[str], origin: str) -> Claim:
        """Earlier statements win, except that a dispute over the label or the subject is a fault."""
        values: dict[str, str | bool] = {}
        sources: dict[str, str] = {}
        fault = ""
        for where, fields in statements:
            for column, text in fields.items():
                try:
                    value = self.parse(column, text)
                except InputError as error:
                    fault = fault or f"{where}: {error}"
                    continue
                if values.setdefault(column, value) != value and column in ("label", "subject"):
                    fault = fault or f"{sources[column]} and {where} give it different {column}s; mend one"
                sources.setdefault(column, where)
        if "label" not in values and not fault:
            try:
                values["label"] = self._folder_label(folders)
            except InputError as error:
                fault = f"its folder: {error}"
        values = {"origin": origin, "one_per_person": self._one_per_person, **values}
        return Claim(**values, stated="label" in sources, fault=fault).vetted()  # type: ignore[arg-type]

    def label(self, text: str) -> str:
        label = self._own.get(plain_name(text)) or usual_label(text)
        if label not in self.known:
            nearest = difflib.get_close_matches(label, self.known, n=1, cutoff=0)[0]
            raise InputError(
                f"unknown label {text!r} (nearest known: {nearest}); mend it, or declare it under "
                "`species` or `intake.labels` in params.yaml"
            )
        return label

    def parse(self, column: str, text: str) -> str | bool:
        if column == "fault":
            raise InputError(text)
        if column == "label":
            return self.label(text)
        if column == "origin":
            return _choose(column, text, self._origins, "production, attacker or lab")
        if column in FLAG_COLUMNS:
            return _choose(column, text, _TRUTH, "true or false")
        # macOS stores an accent apart from its letter, which must not make two people of one.
        return _numbers(column, text) if column in _NUMBERS else unicodedata.normalize("NFC", text)

    def _folder_label(self, folders: Sequence[str]) -> str:
        names = [plain_name(folder) for folder in folders]
        found = {self._own.get(name) or usual_label(name) for name in names} & set(self.known)
        if not _BONA_FIDE_FOLDERS.intersection(names) and BONA_FIDE not in map(self._own.get, names):
            found.discard(BONA_FIDE)
        attacks = [position for position, name in enumerate(names) if name in _ATTACK_FOLDERS]
        if len(found) > 1 or (attacks and BONA_FIDE in found):
            raise InputError("its path names two labels; move it, or label it in labels.csv")
        if attacks and not found:
            self.label(folders[min(attacks[-1] + 1, len(folders) - 1)])
        return found.pop() if found else ""


def _choose(column: str, text: str, choices: Mapping[str, str | bool], expected: str) -> str | bool:
    if plain_name(text) not in choices:
        raise InputError(f"{column} is {text!r}, and must be {expected}")
    return choices[plain_name(text)]


def _numbers(column: str, text: str) -> str:
    count = _NUMBERS[column]
    parts = [part.replace(",", ".") for part in text.split()]
    if len(parts) != count or re.search(r",\s|[][()]", text):
        parts = re.findall(r"[^][(),;\s]+", text)
    try:
        numbers = [float(part) for part in parts]
    except ValueError:
        numbers = []
    if len(numbers) != count or not all(map(math.isfinite, numbers)):
        raise InputError(f"{column} is {text[:80]!r}, and must be {count} numbers with spaces between")
    return " ".join(f"{number:g}" for number in numbers)
