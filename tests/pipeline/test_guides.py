"""The guides' commands, run as they stand. Those that train or never end have tests of their own."""

import shutil
import subprocess
import sys

import manual
import pytest
from commands import MARKER, idpad

pytestmark = pytest.mark.xdist_group("story")


def test_the_commands_of_the_guides(story):
    story.rewind(2)
    shutil.copy(next(story.recovered.rglob("*.jpg")), story.folder / "front.jpg")
    names = {
        "BATCH": story.added.json["batches"][0],
        "SUBJECT": f"{MARKER}-00001",
        "VERSION": story.nights[0].json["data_version"],
    }
    pages = [manual.ROOT / f"docs/{name}.md" for name in ("serving", "data", "operating")]
    shown = [words for page in pages for words in manual.commands(page) if words[0] not in ("serve", "schedule")]
    said = {words[0]: idpad(*(names.get(word, word) for word in words), cwd=story.folder).out for words in shown}
    assert f"Champion: {story.first}, published." in said["rollback"]
    assert "Restored 78 images" in said["restore"]
    (program,) = manual.blocks(pages[0], "python")
    printed = subprocess.run(
        [sys.executable, "-c", program], cwd=story.folder, capture_output=True, text=True, check=True
    )
    assert printed.stdout.split()[0] in ("bona_fide", "attack")
