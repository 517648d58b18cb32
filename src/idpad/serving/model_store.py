"""Bundles and a champion pointer in a store. The registry and the publishing target have this one layout.

champion.json
models/ID/bundle.json
models/files/SHA256      each file once, however many bundles have it
"""

from collections.abc import Container

from pydantic import AwareDatetime, BaseModel, ValidationError

from ..errors import IdpadError, InputError
from ..storage.store import MissingError, Store, read_if_present
from .bundle import CONTENTS, REPAIR, Bundle, Contents, DamagedBundleError, ModelId, read_contents

POINTER = "champion.json"
SHARED_FILES = "models/files/"
_FIRST_SHARING_FORMAT = 3


class Pointer(BaseModel):
    model: ModelId
    since: AwareDatetime


def contents_key(model: str) -> str:
    return f"models/{model}/{CONTENTS}"


def file_key(contents: Contents, name: str) -> str:
    """A bundle of an earlier format has its files beside its bundle.json."""
    if name != CONTENTS and contents.format >= _FIRST_SHARING_FORMAT:
        return SHARED_FILES + contents.checksums[name]
    return f"models/{contents.model}/{name}"


class ModelStore:
    def __init__(self, store: Store) -> None:
        self.store = store

    def champion(self) -> str | None:
        content, pointer = self.read_pointer()
        if content is not None and not pointer:
            raise IdpadError(f"{self.store.url}{POINTER} is damaged. `idpad run` writes it again.")
        return pointer.model if pointer else None

    def read_pointer(self) -> tuple[bytes | None, Pointer | None]:
        """The pointer's bytes, or None if it is missing, and its value, or None if it is missing or damaged."""
        content = read_if_present(self.store, POINTER)
        try:
            return content, Pointer.model_validate_json(content or b"")
        except ValidationError:
            return content, None

    def contents(self, model: str) -> Contents:
        if not model.isalnum() or (content := read_if_present(self.store, contents_key(model))) is None:
            raise InputError(f"There is no model {model!r} in {self.store.url}. `idpad history` lists the models.")
        return read_contents(content)

    def bundle(self, model: str) -> Bundle:
        contents = self._verified_contents(model)
        try:
            return Bundle.read(lambda name: self.store.read(file_key(contents, name)), contents)
        except MissingError:
            raise DamagedBundleError(f"A file of model {model} is missing from {self.store.url}. {REPAIR}") from None

    def put(self, bundle: Bundle, intact: Container[str] = ()) -> str:
        """Write the bundle's files that are missing or damaged. The keys in `intact` are not checked.

        What is stored under an id never changes, so a model that is there keeps its format and its lineage.
        """
        model = bundle.contents.model
        try:
            contents, is_listed = self._verified_contents(model), True
        except InputError, DamagedBundleError:
            contents, is_listed = bundle.contents, False
        for name, content in bundle.files.items():
            if (key := file_key(contents, name)) not in intact and read_if_present(self.store, key) != content:
                self.store.write(key, content)
        if not is_listed:  # Last, so that a bundle that has its contents is whole.
            self.store.write(contents_key(model), contents.dump())
        return model

    def _verified_contents(self, model: str) -> Contents:
        """A model's id is a checksum of its checksums."""
        if (contents := self.contents(model)).model != model:
            raise DamagedBundleError(f"The bundle stored as {model} is another model, or is damaged.")
        return contents
