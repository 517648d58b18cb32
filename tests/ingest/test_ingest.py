import re
import shutil
from itertools import permutations

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import Night, encode, jpeg, pixels, put

from idpad.dataset.index import open_index
from idpad.dataset.index.database import RELEASED, WITHDRAWN
from idpad.dataset.packs import Packs
from idpad.errors import IdpadError, InputError
from idpad.files import sha256
from idpad.ingest.preview import preview
from idpad.ingest.requests import AddRequest
from idpad.ingest.scan import Scanner
from idpad.ingest.source import split_listing
from idpad.operations.creation import change_settings
from idpad.storage.folder import FolderStore
from idpad.storage.label_files import folder_of, is_label_file
from idpad.storage.store import FileInfo, StoreError


@pytest.fixture
def inbox(workspace):
    return workspace.root / "inbox/production"


@pytest.fixture
def reads(monkeypatch):
    keys, read = [], FolderStore.read
    monkeypatch.setattr(FolderStore, "read", lambda store, key: keys.append(key) or read(store, key))
    return keys


def test_only_what_is_new_is_read(workspace, inbox, reads):
    put(inbox, {"labels.csv": "path,label\n1.jpg,print\n", "1.jpg": 1, "unlabelled.jpg": 9})
    assert Night(workspace).counts.accepted == 1
    put(inbox, {"display/2.jpg": 2})
    assert Night(workspace).labels == {"print": 1, "display": 1}
    assert Night(workspace).counts.accepted == 0
    assert reads == ["production/labels.csv", "production/1.jpg", "production/display/2.jpg"]
    assert Packs(workspace.packs).read(sha256(jpeg(1))) == jpeg(1)
    assert not list(workspace.spool.iterdir())


def test_a_night_reconsiders_only_the_folders_that_changed(workspace, inbox, monkeypatch):
    put(inbox, {"a/labels.csv": "path,label\nx/1.jpg,print\n", "a/x/1.jpg": 1, "print/2.jpg": 2, "display/3.jpg": 3})
    put(inbox, {"b/labels.csv": "path,label\n4.jpg,print\nmissing.jpg,print\n", "b/4.jpg": 4})
    assert Night(workspace).counts.notices == 1
    surveyed, add = [], Scanner.add
    monkeypatch.setattr(Scanner, "add", lambda self, store, own: surveyed.extend(own) or add(self, store, own))
    put(inbox, {"a/labels.csv": "path,label\nx/1.jpg,plastic\n", "display/5.jpg": 5})
    night = Night(workspace)
    assert (night.labels, night.counts.notices) == ({"plastic": 1, "print": 2, "display": 2}, 1)
    assert {entry.key.split("/")[1] for entry in surveyed} == {"a", "b", "display"}
    with open_index(workspace.index) as index:
        assert index.execute("SELECT count(*) FROM source_files WHERE present").fetchone() == (5,)


def test_a_folder_put_back_after_a_failed_run_is_surveyed_again(workspace, inbox, monkeypatch):
    put(inbox, {"a/labels.csv": "path,label\n1.jpg,print\n", "a/1.jpg": 1})
    Night(workspace)
    right = (inbox / "a/labels.csv").replace(workspace.root / "aside.csv")
    put(inbox, {"a/labels.csv": "path,label\n1.jpg,bona_fide\n", "print/2.jpg": 2})
    usage = shutil.disk_usage(inbox)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0))
    with pytest.raises(IdpadError, match="Free some space"):
        Night(workspace)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    right.replace(inbox / "a/labels.csv")
    assert Night(workspace).labels == {"print": 2}


def test_an_added_image_goes_when_the_source_says_that_it_shows_an_erased_person(workspace, inbox):
    put(inbox, {"a/labels.csv": "path,label,subject\nx/1.jpg,print,p1\n", "a/x/1.jpg": 1, "print/2.jpg": 2})
    with open_index(workspace.index) as index, index:
        index.block("p1")
    assert Night(workspace).counts.erased == 1
    Night(workspace, inbox / "a/x", label="display")
    assert Night(workspace).labels == {"print": 1}


@given(st.lists(st.lists(st.sampled_from(["a", "b", "..", "a\\b", ""]), max_size=3), max_size=8), st.data())
def test_a_label_file_is_in_one_part_with_all_that_it_may_name(folders, data):
    names = st.sampled_from(["1.jpg", "1.json", "labels.csv", "Labels.CSV"])
    keys = {"/".join([*folder, data.draw(names)]) for folder in folders}
    parts = split_listing(FileInfo(key, "", 0, 0) for key in keys)
    part_of = {entry.key: number for number, part in enumerate(parts) for entry in part}
    assert sum(map(len, parts)) == len(part_of) == len(keys)
    for key, other in permutations(keys, 2):
        folder, others = folder_of(key), folder_of(other)
        if folder == others or (is_label_file(key) and others.startswith(folder)):
            assert part_of[key] == part_of[other]


def test_a_late_label_and_a_correction_take_effect(workspace, inbox, reads):
    put(inbox, {"1.jpg": 1})
    assert Night(workspace).labels == {}
    put(inbox, {"labels.csv": "path,label,subject\n1.jpg,bona_fide,a\n"})
    first = Night(workspace)
    put(inbox, {"labels.csv": "path,label,subject\n1.jpg,print,a\n"})
    second = Night(workspace)
    assert (first.labels, second.labels) == ({"bona_fide": 1}, {"print": 1})
    assert (second.counts.corrected, second.counts.accepted, second.counts.duplicates) == (1, 0, 0)
    assert reads.count("production/1.jpg") == 1


def test_moving_a_file_corrects_its_label(workspace, inbox):
    put(inbox, {"bona_fide/1.jpg": 1, "print/2.jpg": 2})
    Night(workspace)
    shutil.move(inbox / "bona_fide/1.jpg", inbox / "print/1.jpg")
    night = Night(workspace)
    assert (night.labels, night.quarantine) == ({"print": 2}, {})


def test_what_leaves_the_source_stays_in_the_data_set(workspace, inbox):
    put(inbox, {"labels.csv": "path,label,subject\nprint/1.jpg,display,a\n", "print/1.jpg": 1, "print/2.jpg": 2})
    Night(workspace)
    (inbox / "labels.csv").unlink()
    put(inbox, {"print/2.jpg": 3})
    night = Night(workspace)
    assert (night.row(1)["label"], night.subject_of(1), night.labels) == ("display", "a", {"print": 2, "display": 1})


def test_images_wait_while_their_label_file_is_unreadable(workspace, inbox):
    put(inbox, {"bona_fide/labels.csv": "file,label\n1.jpg,print\n", "bona_fide/1.jpg": 1, "print/2.jpg": 2})
    night = Night(workspace)
    assert (night.labels, night.counts.waiting) == ({"print": 1}, 1)
    assert "no header with a 'path' column" in night.notices[0]
    put(inbox, {"bona_fide/labels.csv": "path,label\n1.jpg,print\n"})
    assert Night(workspace).labels == {"print": 2}


def test_bad_images_are_quarantined_with_their_reason_and_poor_attacks_are_kept(workspace, inbox):
    def poor(seed):
        image = pixels(seed)
        return {
            "blurred.jpg": encode(cv2.GaussianBlur(image, (0, 0), 20), "PNG"),
            "dark.jpg": encode(image // 40),
            "small.jpg": encode(pixels(seed, (120, 90))),
        }

    put(inbox / "bona_fide", {**poor(1), "good.jpg": 2, "cut.jpg": jpeg(3)[:3000], "empty.jpg": b""})
    put(
        inbox / "print",
        {f"print-{name}": content for name, content in poor(4).items()} | {"icon.jpg": encode(pixels(5, (30, 30)))},
    )
    put(inbox / "display", {f"{seed}.jpg": seed for seed in range(10, 14)})
    night = Night(workspace)
    assert night.labels == {"display": 4, "print": 3, "bona_fide": 1}
    assert {name: each.rule for name, each in night.quarantine.items()} == {
        "blurred.jpg": "sharpness",
        "dark.jpg": "exposure",
        "small.jpg": "bona_fide_size",
        "cut.jpg": "unreadable",
        "empty.jpg": "unreadable",
        "icon.jpg": "size",
    }
    assert night.quarantine["small.jpg"].reason == "its short side is 90 pixels; validation.bona_fide.min_side is 240"

    change_settings(workspace.params, {"validation": {"bona_fide": {"min_side": 80}}})
    with open_index(workspace.index) as index:
        index.reopen_quarantine()
    put(inbox, {"bona_fide/cut.jpg": 3})
    again = Night(workspace)
    assert (again.labels["bona_fide"], sorted(again.quarantine)) == (
        3,
        ["blurred.jpg", "dark.jpg", "empty.jpg", "icon.jpg"],
    )


def test_one_image_under_two_labels_is_out_until_one_is_mended(workspace, inbox):
    put(inbox, {"print/1.jpg": 1, "print/copy.jpg": 1})
    first = Night(workspace)
    assert (first.counts.accepted, first.counts.duplicates, first.labels) == (1, 1, {"print": 1})
    put(inbox, {"bona_fide/other.jpg": 1})
    disputed = Night(workspace)
    assert (disputed.labels, {each.rule for each in disputed.quarantine.values()}) == ({}, {"two_labels"})
    assert "other.jpg says bona_fide" in disputed.quarantine["1.jpg"].reason
    (inbox / "bona_fide/other.jpg").unlink()
    fixed = Night(workspace)
    assert (fixed.labels, fixed.quarantine) == ({"print": 1}, {})


def test_a_mostly_bad_batch_is_held_whole_and_can_be_released(workspace, inbox):
    put(inbox / "print", {f"{seed}.jpg": seed if seed < 4 else jpeg(seed)[:900] for seed in range(10)})
    put(workspace.root / "inbox/attacker/display", {"1.jpg": 20})
    night = Night(workspace)
    assert (night.labels, night.counts.quarantined) == ({"display": 1}, 10)
    assert "6 of its 10 images are bad (6 unreadable)" in night.counts.held[0]
    with open_index(workspace.index) as index:
        index.set_standing(night.quarantine["0.jpg"].batch, RELEASED)
    assert Night(workspace).labels == {"print": 4, "display": 1}


def test_mending_a_held_batch_lets_all_of_it_in(workspace, inbox):
    rows = "path,label\n" + "".join(f"{seed}.jpg,{'print' if seed < 3 else 'prnt'}\n" for seed in range(10))
    put(inbox, {"labels.csv": rows, **{f"{seed}.jpg": seed for seed in range(10)}})
    assert Night(workspace).labels == {}
    put(inbox, {"labels.csv": rows.replace("prnt", "print")})
    night = Night(workspace)
    assert (night.labels, night.counts.accepted) == ({"print": 10}, 10)


def test_a_batch_can_be_withdrawn_and_relabelled(workspace, inbox):
    put(inbox, {"bona_fide/1.jpg": 1})
    (batch,) = Night(workspace).counts.batches
    with open_index(workspace.index) as index:
        index.set_standing(batch, WITHDRAWN)
        assert Night(workspace).labels == {}
        index.relabel(batch, "print")
        assert Night(workspace).labels == {"print": 1}
        put(inbox, {"labels.csv": "path,label\nbona_fide/1.jpg,display\n"})
        assert Night(workspace).labels == {"display": 1}
        with pytest.raises(InputError, match="no batch 'x'"):
            index.relabel("x", "print")


def test_data_docs_name_nobody_and_load_nothing_from_outside(workspace, inbox):
    put(inbox, {"labels.csv": "path,label,subject\nMARKER.jpg,MARKER,MARKER\n", "MARKER.jpg": 1})
    Night(workspace)
    pages = {path.name: path.read_text() for path in (workspace.reports / "data_docs").rglob("*.html")}
    assert "index.html" in pages
    assert any("bona_fide_sharpness" in page for page in pages.values())
    for page in pages.values():
        assert "MARKER" not in page
        assert not re.search(r"""(src=["']|<link[^>]*href=["']|url\(["']?|@import ["']?)\s*(https?:)?//""", page)


def test_add_takes_files_folders_and_flags(workspace, tmp_path):
    folder = put(tmp_path / "attacks/display", {"1.jpg": 1, "2.jpg": 2, "3.jpg": 3})
    one = Night(workspace, folder / "1.jpg", subject="a", origin="attacker", pinned="True")
    assert (one.labels, one.subject_of(1), one.row(1)["pinned"]) == ({"display": 1}, "a", True)
    rest = Night(workspace, folder)
    assert (rest.counts.accepted, rest.counts.duplicates, rest.subject_of(1)) == (2, 1, "a")
    assert Night(workspace, folder / "2.jpg", label="print").labels == {"display": 2, "print": 1}
    with pytest.raises(InputError, match="nearest known: print"):
        Night(workspace, folder, label="prnt")
    with pytest.raises(InputError, match="no file or folder"):
        Night(workspace, tmp_path / "absent")


def test_a_flag_does_not_silently_overrule_a_label_file(workspace, tmp_path):
    folder = put(tmp_path / "set", {"labels.csv": "path,label\n1.jpg,print\n", "1.jpg": 1})
    night = Night(workspace, folder, label="bona_fide")
    assert night.labels == {}
    assert "give it different labels" in night.quarantine["1.jpg"].reason


def test_a_filled_in_sheet_labels_and_corrects_source_objects(workspace, inbox, tmp_path):
    put(inbox, {"1.jpg": 1, "1.json": '{"subject": "a"}', "bona_fide/2.jpg": 2, "3.jpg": 3})
    put(tmp_path, {"secret.jpg": 4})
    Night(workspace)
    rows = f"path,label\n{inbox}/1.jpg,print\n{inbox}/bona_fide/2.jpg,display\n"
    rows += f"{inbox}/3.jpg,\n{tmp_path}/secret.jpg,print\n"
    night = Night(workspace, put(tmp_path, {"sheet.csv": rows}) / "sheet.csv")
    assert (night.labels, night.subject_of(1), night.quarantine) == ({"print": 1, "display": 1}, "a", {})
    assert (night.counts.accepted, night.counts.corrected, night.counts.duplicates) == (1, 1, 0)
    assert "no capture is known" in night.notices[0]


def test_an_interrupted_add_carries_on(workspace, tmp_path, monkeypatch, reads):
    folder = put(tmp_path / "print", {f"{seed:02}.jpg": encode(pixels(seed, (64, 64))) for seed in range(70)})
    read = FolderStore.read

    def failing(store, key):
        if key >= "10":
            raise StoreError("down")
        return read(store, key)

    with monkeypatch.context() as patch:
        patch.setattr(FolderStore, "read", failing)
        with pytest.raises(StoreError):
            Night(workspace, folder)
    assert Night(workspace, folder).labels == {"print": 70}
    assert len(reads) == 70


def test_nothing_is_downloaded_without_room_for_it(workspace, inbox, monkeypatch, reads):
    put(inbox, {"print/1.jpg": 1})
    monkeypatch.setattr(shutil, "disk_usage", lambda path: type("Usage", (), {"free": 1000}))
    with pytest.raises(IdpadError, match="Free some space"):
        Night(workspace)
    assert reads == []


def test_a_dry_run_counts_and_stores_nothing(workspace, tmp_path):
    rows = "path,label,subject\n1.jpg,print,a\n2.jpg,bona_fide,\n3.jpg,print,b\n4.jpg,prnt,c\n"
    folder = put(tmp_path / "set", {"labels.csv": rows, "1.jpg": 1, "2.jpg": 2, "3.jpg": b"x", "4.jpg": 4, "5.jpg": 5})
    before = workspace.index.read_bytes()
    with open_index(workspace.index) as index:
        found = preview(index, workspace.settings, AddRequest([str(folder)]))
    assert (found.labels, found.missing_subjects, found.unlabelled) == ({"print": 2, "bona_fide": 1}, 1, 1)
    assert (found.accepted, found.quarantined, found.quarantine_rate) == (2, 2, 0.5)
    assert found.disk_bytes == 2 * (len(jpeg(1)) + len(jpeg(2)) + 1)
    assert workspace.index.read_bytes() == before
    assert not workspace.spool.exists()


def test_people_without_subjects_count_only_once_that_is_stated(workspace, tmp_path):
    files = {f"{seed}.jpg": seed for seed in range(10)} | {"again.jpg": encode(pixels(0), quality=60)}
    folder = put(tmp_path / "print", files)
    nameless = Night(workspace, folder).catalog
    assert (set(nameless["subject"]), set(nameless["split"]), nameless["group"].nunique()) == ({""}, {"train"}, 10)
    stated = Night(workspace, folder, one_per_person="True").catalog
    assert np.unique(stated["subject"]).size == 10
    assert stated["split"].value_counts().to_dict().keys() == {"train", "validation", "test"}
