"""A large archive in MinIO, taken in by idpad and by DVC on loose files. It needs minio on PATH."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import boto3
from rows import FOLDER, alone, sized, speed_up
from tenacity import retry, stop_after_attempt
from workspaces import QUIET, SMALL_IMAGES_PASS, idpad, minio, small_images, timed

from idpad.dataset.index import open_index
from idpad.ingest.source import ingest_source
from idpad.operations.creation import change_settings
from idpad.storage.s3 import S3Store
from idpad.workspace import Workspace

OWN, BUCKET, SIZE = FOLDER / "archive", "archive", sized(200_000)
LOOSE, PAD, REMOTE = OWN / "loose", OWN / "pad", OWN / "remote"


def prepare() -> None:
    with minio(OWN / "minio"):
        fill(boto3.client("s3"), SIZE)


def measure() -> Iterator[str]:
    with minio(OWN / "minio"):
        s3, held = boto3.client("s3"), versioned_images()
        upload(s3, small_images(range(held, total := held + SIZE // 100)))
        os.sync()  # So that neither side waits for what was written before it.
        theirs = timed(loose_files, s3)
        os.sync()
        start, listing = time.perf_counter(), night()
        ours = time.perf_counter() - start
    if versioned_images() != total:
        raise SystemExit(f"idpad versioned {versioned_images():,} images of {total:,}.")
    work = f"Ingest to version, 1% new on {SIZE:,} images in MinIO, against serial boto3 and DVC on loose files"
    yield speed_up(work, theirs, ours, "s", 3)
    yield alone("Of that, the listing", listing, "s")


def versioned_images() -> int:
    with open_index(Workspace(PAD).index) as index:
        return int(index.fact("images"))


def fill(s3, size: int) -> None:
    """Leave both sides as their first night would. To save time, neither downloads what was just uploaded."""
    s3.create_bucket(Bucket=BUCKET)
    with ThreadPoolExecutor(2) as pool:
        uploads = []
        for start in range(0, size, 1000):
            files = small_images(range(start, min(start + 1000, size)))
            uploads.append(pool.submit(upload, s3, files))
            for key, content in files.items():
                save(key, content)
        baseline = pool.submit(first_loose_files)
        idpad("init", PAD, "--source", f"s3://{BUCKET}")
        change_settings(PAD / "params.yaml", SMALL_IMAGES_PASS)
        for each in uploads:
            each.result()
        with open_index((workspace := Workspace(PAD)).index) as index:
            ingest_source(index, workspace.settings, LocalCopy(f"s3://{BUCKET}"), workspace.spool)
        night()
        baseline.result()


class LocalCopy(S3Store):
    def read(self, key: str, part: None = None) -> bytes:
        return (LOOSE / "images" / key).read_bytes()


def first_loose_files() -> None:
    dvc("init", "--no-scm")
    dvc("remote", "add", "--default", "remote", str(REMOTE))
    dvc("add", "--no-relink", "images")
    # The push then only has to see that the remote is whole, and to note that for the next one.
    shutil.copytree(LOOSE / ".dvc/cache/files", REMOTE / "files", copy_function=os.link)
    dvc("push")


@retry(stop=stop_after_attempt(3), reraise=True)  # On a busy machine, MinIO can fail part way through a tar file.
def upload(s3, files: dict[str, bytes]) -> None:
    """MinIO unpacks a tar file into objects, which spares a request for each."""
    with tarfile.open(fileobj=(body := io.BytesIO()), mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for key, content in files.items():
            member = tarfile.TarInfo(key)
            member.size, member.mtime = len(content), int(time.time())
            archive.addfile(member, io.BytesIO(content))
    s3.put_object(Bucket=BUCKET, Key="upload.tar", Body=body.getvalue(), Metadata={"snowball-auto-extract": "true"})


def save(key: str, content: bytes) -> None:
    (path := LOOSE / "images" / key).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def dvc(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "dvc", *arguments], cwd=LOOSE, check=True, **QUIET)


def loose_files(s3) -> None:
    for page in s3.get_paginator("list_objects_v2").paginate(Bucket=BUCKET):
        for key in (item["Key"] for item in page.get("Contents", ())):
            if not (LOOSE / "images" / key).exists():
                save(key, s3.get_object(Bucket=BUCKET, Key=key)["Body"].read())
    dvc("add", "images")
    dvc("push")


def night() -> float:
    """Returns the seconds that the listing took."""
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("archive_night.py"), PAD], capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    return float(done.stdout)
