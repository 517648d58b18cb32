"""A night that handles only what changed gives what a night that handles everything gives."""

import json
import random
import shutil
from contextlib import suppress
from functools import cache
from unittest.mock import Mock

import pandas as pd
import pytest
from pictures import Night, encode, pixels, put

from idpad.dataset import assembly
from idpad.dataset.assembly import assemble_catalog, record_uses
from idpad.dataset.catalog import version_of
from idpad.dataset.index import create_index, open_index
from idpad.dataset.index.database import ADD, CONFIRMED, RELEASED, WITHDRAWN
from idpad.dataset.index.erasures import Selection
from idpad.errors import InputError
from idpad.ingest import validation
from idpad.ingest.counts import IngestCounts
from idpad.ingest.download import ingest_scan
from idpad.ingest.labels import LabelReader
from idpad.ingest.requests import AddRequest, scan_request
from idpad.ingest.source import ingest_source
from idpad.operations.ingestion import CATALOG_CACHE
from idpad.storage.folder import FolderStore
from idpad.storage.store import RefusedError

FOLDERS = ["production/print/", "production/bona_fide/", "production/day/", "production/day/x/", "attacker/display/"]
LABELS = [*["print"] * 5, "display", "bona_fide", "", "", "nonsense"]
PEOPLE = ["a", "b", "c", "d", ""]


@cache
def picture(number):
    """Three numbers in a row are near-duplicates."""
    return encode(pixels(number // 3, (96, 96)), quality=90 + number % 3)


class History:
    """Random changes to a source, and two indexes that follow it. `full` keeps nothing between nights."""

    def __init__(self, workspace, seed):
        self.random, self.root, self.inbox = random.Random(seed), workspace.root, workspace.root / "inbox"
        self.settings, self.refused = workspace.settings, None
        slots = [f"{folder}{name}.jpg" for folder in FOLDERS for name in "12"]
        put(self.inbox, {slot: picture(2 * number) for number, slot in enumerate(slots)})
        create_index(self.root / "kept")
        with open_index(self.root / "kept") as index, index:
            index.set_fact("key", "0" * 64)
            self.people = [*PEOPLE, index.keyed("d")]
        shutil.copy(self.root / "kept", self.root / "full")

    def change_source(self):
        choose = self.random.choice
        folder, name = choose(FOLDERS), choose("123")
        files = sorted(path for path in self.inbox.rglob("*") if path.is_file())
        match choose(["image", "table", "table", "sidecar"] * 3 + ["break", "delete", "move", "settings"]):
            case "table":
                paths = self.random.sample(["1.jpg", "2.jpg", "3.jpg", "x/1.jpg", "print/1.jpg"], choose([2, 4]))
                rows = [f"{path},{choose(LABELS)},{choose(self.people)}\n" for path in paths]
                put(
                    self.inbox,
                    {f"{choose([folder, folder, 'production/'])}labels.csv": "path,label,subject\n" + "".join(rows)},
                )
            case "sidecar":
                fields = {"label": choose(LABELS), "subject": choose(self.people), "donor": choose(["", "", "b"])}
                put(self.inbox, {folder + name + choose([".json", ".jpg.json"]): json.dumps(fields)})
            case "break":
                put(self.inbox, {folder + choose(["labels.csv", "1.json", "2.jpg"]): "broken"})
            case "delete" if files:
                choose(files).unlink()
            case "move" if files:
                (self.inbox / folder).mkdir(parents=True, exist_ok=True)
                (path := choose(files)).replace(self.inbox / folder / path.name)
            case "settings":
                intake = self.settings.intake.model_copy(update={"one_per_person": choose([True, False])})
                self.settings = self.settings.model_copy(update={"intake": intake})
            case _:
                put(self.inbox, {f"{folder}{name}.jpg": picture(self.random.randrange(24))})

    def command(self, index, downloads, choose):
        batches = [batch.batch for batch in index.list_batches()]
        match choose(["add", "add", "erase", "standing", "relabel", "nothing", "nothing"]):
            case "add":
                flags = choose([{"label": "display"}, {"subject": "d"}, {"device": 'a,"b"'}])
                request = AddRequest([str(self.inbox / choose(FOLDERS))], None, flags, None)
                ingest_scan(index, self.settings.intake, ADD, scan_request(index, self.settings, request), downloads)
            case "erase":
                found = index.find_files(Selection(subject := choose("abc")))
                images = {image for _, image in found if image}
                index.commit_erasure(index.erasure_of(subject, images, {name for name, _ in found}))
            case "standing" if batches:
                index.set_standing(choose(batches), choose([WITHDRAWN, CONFIRMED, RELEASED]))
            case "relabel" if batches:
                index.relabel(choose(batches), "plastic")

    def night(self, name, seed):
        """All that the index and the catalog hold after a command and a run."""
        downloads, cached = self.root / f"{name}-spool", self.root / f"{name}-cache"
        with open_index(self.root / name) as index:
            with suppress(InputError):
                self.command(index, downloads, random.Random(seed).choice)
            if name == "full":
                cached.unlink(missing_ok=True)
                with index:
                    index.forget_listing()
                    index.execute("UPDATE source_files SET scanned = ''")
            counts = ingest_source(index, self.settings, FolderStore(self.inbox), downloads)
            read = lambda image: (downloads / image).read_bytes()  # noqa: E731
            validation.validate(index, self.settings, read, pd.DataFrame({"label": []}), None, IngestCounts())
            catalog = assemble_catalog(index, cached)
            record_uses(index, catalog)
            files = index.frame("SELECT * FROM source_files").drop(columns=["scanned", "modified"])
            return {
                "files": files.to_dict("records"),
                "catalog": catalog.to_dict("index"),
                "version": version_of(catalog),
                "splits": index.group_splits(),
                "notices": sorted(index.notices()),
                "waiting": counts.waiting,
                "erased": index.blocked(),
            }


def quick_check(table, settings, docs):
    """The rules that depend on labels, without the time that Great Expectations takes for each call."""
    rule = (
        pd.Series("", table.index).mask(table["subjects"] > 1, "two_subjects").mask(table["labels"] > 1, "two_labels")
    )
    rule = rule.mask(table["fault"] != "", "label").mask(table["damage"] != "", "unreadable")
    return pd.DataFrame({"rule": rule, "reason": ""})


@pytest.mark.parametrize("seed", [1, 2])
def test_any_history_gives_the_index_and_the_catalog_of_a_full_scan(workspace, monkeypatch, seed):
    history, read = History(workspace, seed), FolderStore.read

    def read_or_refuse(store, key):
        if key == history.refused:
            raise RefusedError("It is archived.")
        return read(store, key)

    monkeypatch.setattr(FolderStore, "read", read_or_refuse)
    monkeypatch.setattr(validation, "check", quick_check)
    for night in range(8):
        for _ in range(history.random.choice([0, 2, 4, 6]) if night else 8):
            history.change_source()
        history.refused = f"{history.random.choice(FOLDERS)}1.jpg"
        assert history.night("kept", f"{seed} {night}") == history.night("full", f"{seed} {night}")


def counted(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(arguments) or function(*arguments))
    return calls


def test_one_new_image_under_a_shared_label_file_is_the_only_one_worked_on(workspace, monkeypatch):
    inbox, rows = workspace.root / "inbox", [f"{number}.jpg,print\n" for number in range(4)]
    put(inbox, {"labels.csv": "".join(["path,label\n", *rows[1:]]), "1.jpg": 1, "2.jpg": 2, "3.jpg": 3})
    put(inbox, {"1.json": '{"subject": "a"}'})
    Night(workspace)
    combined, assembled = counted(monkeypatch, LabelReader, "combine"), counted(monkeypatch, assembly, "with_labels")
    put(inbox, {"labels.csv": "".join(["path,label\n", *rows]), "0.jpg": 0})
    assert Night(workspace).labels == {"print": 4}
    assert (len(combined), [len(files) for (files,) in assembled]) == (1, [1])


def test_a_known_image_waits_while_a_new_label_file_beside_it_is_unreadable(workspace):
    put(workspace.root / "inbox", {"print/1.jpg": 1})
    Night(workspace)
    put(workspace.root / "inbox", {"print/labels.csv": "broken"})
    assert Night(workspace).counts.waiting == 1


def test_a_keyed_hash_becomes_the_id_once_another_folder_names_that_person(workspace):
    inbox = workspace.root / "inbox"
    with open_index(workspace.index) as index:
        put(inbox, {"print/1.jpg": 1, "print/1.json": json.dumps({"subject": index.keyed("a")})})
    assert Night(workspace).subject_of(1) == ""
    put(inbox, {"display/2.jpg": 2, "display/2.json": '{"subject": "a"}'})
    Night(workspace)
    assert Night(workspace).subject_of(1) == "a"


@pytest.mark.parametrize("mishap", ["damaged", "from an earlier night"])
def test_a_cache_that_does_not_fit_the_index_is_not_used(workspace, mishap):
    inbox, cached = workspace.root / "inbox", workspace.private / CATALOG_CACHE
    put(inbox, {"print/1.jpg": 1})
    Night(workspace)
    earlier = cached.read_bytes()
    put(inbox, {"display/2.jpg": 2})
    catalog = Night(workspace).catalog
    cached.write_bytes(cached.read_bytes().replace(b"display", b"plastic") if mishap == "damaged" else earlier)
    pd.testing.assert_frame_equal(Night(workspace).catalog, catalog)
    assert cached.stat().st_mode & 0o077 == 0


def test_an_index_of_format_2_opens_and_its_changes_are_followed(workspace):
    put(workspace.root / "inbox", {"print/1.jpg": 1})
    Night(workspace)
    with open_index(workspace.index) as index:
        for trigger in index.column("SELECT name FROM sqlite_master WHERE type = 'trigger'"):
            index.execute(f"DROP TRIGGER {trigger}")
        index.executescript(
            "DROP TABLE changed_images; ALTER TABLE source_files DROP COLUMN scanned; PRAGMA user_version = 2"
        )
    put(workspace.root / "inbox", {"print/2.jpg": 2})
    assert Night(workspace).labels == {"print": 2}


def test_of_the_spool_only_a_new_image_that_stays_there_is_flushed(workspace, monkeypatch):
    put(workspace.root / "inbox", {"print/old.jpg": "broken"})
    Night(workspace)
    flushed = counted(monkeypatch, assembly, "flush")
    put(workspace.root / "inbox", {"print/1.jpg": 1, "print/new.jpg": "broken too"})
    Night(workspace)
    assert [path.read_text() for (path,) in flushed] == ["broken too"]


def test_a_folder_with_a_failed_download_is_scanned_again(workspace, monkeypatch):
    put(workspace.root / "inbox", {"print/1.jpg": 1})
    with monkeypatch.context() as patch:
        patch.setattr(FolderStore, "read", Mock(side_effect=RefusedError("It is archived.")))
        assert Night(workspace).counts.waiting == 1
    assert Night(workspace).labels == {"print": 1}
