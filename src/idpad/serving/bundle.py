"""A bundle: a model's files, named in bundle.json with their checksums. ONNX, safetensors and JSON only."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from ..errors import IdpadError
from ..files import sha256, short_digest
from .config import ModelConfig

FORMAT = 3
CONTENTS = "bundle.json"
REPAIR = "`idpad run` restores it if any copy is whole. If none is, `idpad rollback` puts an earlier model live."
DESIGN, ARRAYS, SEGMENTER, FEATURES = "design.json", "arrays.safetensors", "segmenter.onnx", "features.onnx"

ModelId = Annotated[str, Field(pattern="^[0-9a-f]{12}$")]


class DamagedBundleError(IdpadError):
    pass


class StageLineage(BaseModel):
    digest: str
    """Of the stage's data and settings."""
    parent: str | None
    """The model whose weights it started from."""
    warm_starts: int
    """How many in a row lead up to it."""


class Lineage(BaseModel):
    data_version: str
    code_version: str
    parent: str | None
    stages: dict[str, StageLineage]
    settings: dict[str, object]
    registered: bool = False
    """It is the user's own model, given to `idpad register`. Its training data is unknown."""


class Contents(BaseModel):
    format: int
    checksums: dict[Annotated[str, Field(pattern=r"^\w+\.\w+$")], Annotated[str, Field(pattern="^[0-9a-f]{64}$")]]
    lineage: Lineage

    @property
    def model(self) -> str:
        """Two bundles that would score alike have one id, whatever their lineage."""
        return short_digest(self.checksums)

    def dump(self) -> bytes:
        return self.model_dump_json(indent=1).encode()


@dataclass(frozen=True)
class Bundle:
    contents: Contents
    files: Mapping[str, bytes]

    @property
    def config(self) -> ModelConfig:
        return ModelConfig.model_validate_json(self.files[DESIGN])

    @classmethod
    def of(cls, files: Mapping[str, bytes], lineage: Lineage) -> Bundle:
        checksums = {name: sha256(files[name]) for name in sorted(files)}
        return cls(Contents(format=FORMAT, checksums=checksums, lineage=lineage), files)

    @classmethod
    def read(cls, read: Callable[[str], bytes], contents: Contents | None = None) -> Bundle:
        """Read every file by its name, and verify it."""
        contents = contents or read_contents(read(CONTENTS))
        files = {name: read(name) for name in contents.checksums}
        for name, checksum in contents.checksums.items():
            if sha256(files[name]) != checksum:
                raise DamagedBundleError(f"{name} of model {contents.model} is damaged. {REPAIR}")
        return cls(contents, files)

    def write(self, write: Callable[[str, bytes], None]) -> None:
        """The contents come last, so a bundle that has them is whole."""
        for name, content in self.files.items():
            write(name, content)
        write(CONTENTS, self.contents.dump())


class _Format(BaseModel):
    format: int


def read_contents(content: bytes) -> Contents:
    try:
        if _Format.model_validate_json(content).format > FORMAT:
            raise DamagedBundleError("This bundle was written by a newer idpad. Upgrade idpad to use it.")
        return Contents.model_validate_json(content)
    except ValidationError:
        raise DamagedBundleError(f"{CONTENTS} is damaged.") from None
