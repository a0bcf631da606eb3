"""An S3 bucket. boto3 finds the credentials, and no message quotes what it or the server says."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import boto3
from botocore import exceptions
from botocore.config import Config

from wakeline import ReconcileError
from wakeline.controllers.vm.backups.buckets import full, refusing, unavailable
from wakeline.controllers.vm.hosts_file import S3Entry

_CONFIG = Config(
    connect_timeout=5,
    read_timeout=15,
    retries={"mode": "standard", "total_max_attempts": 2},
    # Many servers that speak S3 lack the newer checksums. Every write is read back anyway.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
_CREDENTIALS = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"


class S3:
    def __init__(self, entry: S3Entry) -> None:
        self._entry, self._bucket = entry, entry.bucket
        self._prefix = f"{entry.prefix}/" if entry.prefix else ""
        self._lock = threading.Lock()
        self._opened: Any = None

    def get(self, key: str) -> bytes | None:
        with self._client() as client:
            try:
                found = client.get_object(Bucket=self._bucket, Key=self._prefix + key)
            except client.exceptions.NoSuchKey:
                return None
            return bytes(found["Body"].read())

    def put(self, key: str, content: bytes) -> None:
        with self._client() as client:
            client.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=content)

    def sizes(self, folder: str) -> dict[str, int]:
        listed = (each for page in self._pages(folder) for each in page.get("Contents", ()))
        return {each["Key"].removeprefix(self._prefix): each["Size"] for each in listed}

    def folders(self, folder: str) -> list[str]:
        pages = self._pages(folder, Delimiter="/")
        listed = (each["Prefix"] for page in pages for each in page.get("CommonPrefixes", ()))
        return sorted(each.rstrip("/").rpartition("/")[2] for each in listed)

    def delete(self, keys: Iterable[str]) -> None:
        """One by one: the call for many needs a checksum on which servers disagree."""
        with self._client() as client:
            for key in keys:
                client.delete_object(Bucket=self._bucket, Key=self._prefix + key)

    def _pages(self, folder: str, **more: str) -> Iterator[Any]:
        prefix = self._prefix + (f"{folder}/" if folder else "")
        with self._client() as client:
            pages = client.get_paginator("list_objects_v2")
            yield from pages.paginate(Bucket=self._bucket, Prefix=prefix, **more)

    @contextmanager
    def _client(self) -> Iterator[Any]:
        entry = self._entry
        try:
            with self._lock:
                if self._opened is None:
                    session = boto3.Session(profile_name=entry.profile, region_name=entry.region)
                    self._opened = session.client("s3", endpoint_url=entry.endpoint, config=_CONFIG)
            yield self._opened
        except exceptions.ClientError as error:
            raise self._answer(error) from None
        except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError):
            self._opened = None  # It would never look for them again.
            raise refusing(f"needs credentials: set {_CREDENTIALS}") from None
        except exceptions.ProfileNotFound:
            raise refusing(f"has the profile {entry.profile}, which is not configured") from None
        except exceptions.SSLError:
            raise refusing("has a certificate that is not trusted: set AWS_CA_BUNDLE") from None
        except exceptions.ParamValidationError:
            raise refusing("has a bucket name that S3 does not allow") from None
        except (exceptions.BotoCoreError, ValueError):
            raise unavailable("does not answer: check it, and its endpoint") from None

    def _answer(self, error: exceptions.ClientError) -> ReconcileError:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        code = error.response.get("Error", {}).get("Code", "")
        code = code if code.isalpha() else str(status)
        if status == 507 or "Quota" in code or "StorageFull" in code:
            return full()
        if code == "NoSuchBucket":
            return refusing(f"has no bucket {self._bucket}: create it")
        if status in (401, 403):
            return refusing(f"answers {code}: check {_CREDENTIALS}, and what they may do")
        return unavailable(f"answers {code}")
