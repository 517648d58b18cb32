"""A prefix of an S3 bucket as a store."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import boto3
import botocore.session
import urllib3
from botocore import exceptions
from botocore.config import Config
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from .s3_listing import Listing, read_contents
from .store import FileInfo, MissingError, RefusedError, StoreError, changed_meanwhile

ATTEMPTS = 5
READ_SECONDS = 30.0
_ABOUT_ONE_OBJECT = {"NoSuchKey": MissingError, "AccessDenied": RefusedError}
_NOT_OFFERED = {"NotImplemented", "NotSupported", "MethodNotAllowed", "501", "405"}
_DENIED = {"AccessDenied", "403"}


class _BodyLostError(exceptions.BotoCoreError):
    pass


class S3Store:
    def __init__(self, url: str, connections: int = 10) -> None:
        self.bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self.prefix = prefix.rstrip("/") + "/" if prefix.strip("/") else ""
        self.url = f"s3://{self.bucket}/{self.prefix}"
        config = Config(
            max_pool_connections=connections,
            retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
            connect_timeout=10,
            read_timeout=READ_SECONDS,
        )
        with self._explained():
            session = botocore.session.get_session()
            # botocore reads each date with dateutil, which takes most of a listing's time.
            session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=str)
            self._client = boto3.Session(botocore_session=session).client("s3", config=config)
        self._client.meta.events.register("before-parse.s3.ListObjectsV2", read_contents)
        self._connections = connections

    def entries(self, prefix: str = "") -> Iterator[FileInfo]:
        listing = Listing(partial(self._client.list_objects_v2, Bucket=self.bucket), self.prefix)
        with self._explained():
            yield from listing.files(prefix, self._connections)

    def read(self, key: str, part: tuple[int, int] | None = None) -> bytes:
        with self._explained():
            return self._get(key, **({"Range": f"bytes={part[0]}-{sum(part) - 1}"} if part else {}))[0]

    def write(self, key: str, content: bytes) -> None:
        with self._explained():
            self._client.put_object(**self._address(key), Body=content)

    def replace(self, key: str, content: bytes, expected: bytes | None) -> None:
        with self._explained():
            condition = {"IfNoneMatch": "*"}
            if expected is not None:
                current, tag = self._get(key)
                if current != expected:
                    raise changed_meanwhile(self)
                condition = {"IfMatch": tag}
            self._client.put_object(**self._address(key), Body=content, **condition)

    def purge(self, key: str) -> None:
        with self._explained():
            if refusal := self._delete_versions(key, keep_current=False):
                self._require_no_versions(refusal, self._client.delete_object(**self._address(key)))

    def purge_history(self, key: str) -> None:
        with self._explained():
            if refusal := self._delete_versions(key, keep_current=True):
                self._require_no_versions(refusal, _answer(self._client.head_object, {"404"}, **self._address(key)))

    def purge_unfinished(self, prefix: str) -> None:
        pages = self._client.get_paginator("list_multipart_uploads")
        with self._explained():
            try:
                # MinIO lists uploads only for a whole key or for no prefix at all.
                for page in list(pages.paginate(Bucket=self.bucket)):
                    for upload in page.get("Uploads", ()):
                        if upload["Key"].startswith(self.prefix + prefix):
                            self._client.abort_multipart_upload(
                                Bucket=self.bucket, Key=upload["Key"], UploadId=upload["UploadId"]
                            )
            except exceptions.ClientError as error:
                if _code_of(error) in _DENIED:
                    raise StoreError(
                        f"{self.url} may hold parts of interrupted uploads, and does not let idpad remove them. "
                        "Allow s3:ListBucketMultipartUploads and s3:AbortMultipartUpload, then run again."
                    ) from None
                if _code_of(error) not in _NOT_OFFERED:
                    raise

    def _delete_versions(self, key: str, keep_current: bool) -> str | None:
        """Return the error's code if the store does not offer this, or does not allow it."""
        # A plain delete only hides the object in a versioned bucket. In any other, its one version is "null".
        pages = self._client.get_paginator("list_object_versions")
        try:
            for page in list(pages.paginate(Bucket=self.bucket, Prefix=self.prefix + key)):
                for version in page.get("Versions", []) + page.get("DeleteMarkers", []):
                    if version["Key"] == self.prefix + key and not (keep_current and version["IsLatest"]):
                        self._client.delete_object(**self._address(key), VersionId=version["VersionId"])
        except exceptions.ClientError as error:
            if _code_of(error) not in _NOT_OFFERED | _DENIED:
                raise
            return _code_of(error)
        return None

    def _require_no_versions(self, refusal: str, about_object: dict[str, Any]) -> None:
        """Raise if the bucket's settings, or an answer about one of its objects, show that it keeps versions."""
        # A bucket that never had versioning has no status. One where it is suspended keeps its old versions.
        status = _answer(self._client.get_bucket_versioning, _NOT_OFFERED | _DENIED, Bucket=self.bucket).get("Status")
        if status or about_object.get("DeleteMarker") or (refusal in _DENIED and about_object.get("VersionId")):
            raise StoreError(
                f"{self.url} keeps old versions, and answered {refusal} when idpad tried to remove them. "
                "Allow s3:ListBucketVersions and s3:DeleteObjectVersion, and lift any object lock, then run again."
            )

    # botocore retries a request, but not the reading of its body.
    @retry(
        retry=retry_if_exception_type(_BodyLostError),
        stop=stop_after_attempt(ATTEMPTS),
        wait=wait_random_exponential(0.1),
        reraise=True,
    )
    def _get(self, key: str, **options: str) -> tuple[bytes, str]:
        response = self._client.get_object(**self._address(key), **options)
        try:
            return response["Body"].read(), response["ETag"]
        except exceptions.BotoCoreError, urllib3.exceptions.HTTPError:
            raise _BodyLostError from None

    def _address(self, key: str) -> dict[str, Any]:
        return {"Bucket": self.bucket, "Key": self.prefix + key}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """botocore's own messages quote the key, so they are not passed on."""
        try:
            yield
        except exceptions.ClientError as error:
            code = _code_of(error)
            if code == "InvalidObjectState":
                raise RefusedError(
                    f"An object in {self.url} is archived. Restore it with `aws s3api restore-object`, "
                    "and run again when that is done."
                ) from None
            if code in ("PreconditionFailed", "ConditionalRequestConflict"):
                raise changed_meanwhile(self) from None
            kind = _ABOUT_ONE_OBJECT.get(code, StoreError)
            raise kind(f"{self.url} answered {code}. Check the bucket's name and your access to it.") from None
        except exceptions.NoCredentialsError, exceptions.ProfileNotFound:
            raise StoreError(
                f"No AWS credentials for {self.url}. Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            ) from None
        except _BodyLostError:
            raise StoreError(f"{self.url} broke off a download {ATTEMPTS} times. Check the network.") from None
        except exceptions.BotoCoreError as error:
            raise StoreError(
                f"{self.url} cannot be reached ({type(error).__name__}). "
                "Check its name, the network and AWS_ENDPOINT_URL."
            ) from None


def _code_of(error: exceptions.ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "an error")


def _answer(request: Callable[..., dict[str, Any]], tolerated: set[str], **arguments: Any) -> dict[str, Any]:
    """The request's response, or an empty one if it fails with a `tolerated` code."""
    try:
        return request(**arguments)
    except exceptions.ClientError as error:
        if _code_of(error) not in tolerated:
            raise
        return {}
