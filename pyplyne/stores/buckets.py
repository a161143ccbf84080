"""Listing, fetching and uploading `s3://` objects."""

import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from pyplyne.diagnostics import with_hint
from pyplyne.stores.copies import copy_of, scratch_path
from pyplyne.stores.extras import require
from pyplyne.stores.paths import Exclude, is_data, is_excluded
from pyplyne.stores.staging import files_under, refuse_foreign

StorageOptions = Mapping[str, Any] | None


class Bucket:
    """The bucket of a URL, reached with Polars' `storage_options` or else with the usual AWS settings."""

    def __init__(self, url: str, storage_options: StorageOptions) -> None:
        if not url.startswith("s3://"):
            error = ValueError(f"{url.partition('://')[0]}:// paths aren't supported here")
            raise with_hint(error, "use a local path or an s3:// one")
        self.name, _, self.key = url.removeprefix("s3://").partition("/")
        self.storage_options = storage_options
        given = {name.lower().removeprefix("aws_"): value for name, value in (storage_options or {}).items()}
        session = require("boto3", "s3").Session(
            given.get("access_key_id"),
            given.get("secret_access_key"),
            given.get("session_token") or given.get("token"),
            given.get("region") or given.get("default_region"),
            profile_name=given.get("profile"),
        )
        anonymous = str(given.get("skip_signature")).lower() == "true"
        signature = require("botocore", "s3").UNSIGNED if anonymous else None
        self.client = session.client(
            "s3",
            endpoint_url=given.get("endpoint_url") or given.get("endpoint"),
            config=require("botocore.config", "s3").Config(signature_version=signature),
        )

    def driver_options(self) -> StorageOptions:
        return self.storage_options

    def objects(self, prefix: str) -> dict[str, str]:
        """The version of each key."""
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return {item["Key"]: item["ETag"] for page in pages for item in page.get("Contents", ())}

    def expand(self, exclude: Exclude = ()) -> dict[str, str]:
        """The version of each URL that the path stands for, by the rules for local paths."""
        with suppress(self.client.exceptions.ClientError):  # one object may be readable where listing isn't
            if self.key and not self.key.endswith("/"):
                return {self.url(self.key): self.client.head_object(Bucket=self.name, Key=self.key)["ETag"]}
        prefix = re.split(r"[*?\[]", self.key)[0]
        pattern = self.key.split("/") if prefix != self.key else [*filter(None, self.key.split("/")), "**"]
        found = {
            self.url(key): version
            for key, version in sorted(self.objects(prefix).items())
            if _matches(key.split("/"), pattern) and not key.endswith("/")
            if all(map(is_data, key.split("/")[prefix.count("/") :])) and not is_excluded(self.url(key), exclude)
        }
        if not found:
            raise FileNotFoundError("no object matches")
        return found

    def url(self, key: str) -> str:
        return f"s3://{self.name}/{key}"

    def fetch(self, url: str, version: str) -> str:
        key = url.removeprefix(self.url(""))
        return copy_of(url, "download", lambda path: self.client.download_file(self.name, key, path), version)


def _matches(parts: list[str], pattern: list[str]) -> bool:
    if not parts or not pattern:
        return not parts and not pattern
    if pattern[0] == "**":
        return any(_matches(parts[skipped:], pattern[1:]) for skipped in range(len(parts) + 1))
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


class Upload:
    """The next version of an object, or of a folder of partitions. Write it at `path`."""

    def __init__(self, bucket: Bucket) -> None:
        self.bucket = bucket
        self.path = scratch_path()

    def publish(self) -> None:
        bucket, client = self.bucket, self.bucket.client
        if not os.path.isdir(self.path):
            client.upload_file(self.path, bucket.name, bucket.key)
            return
        prefix = bucket.key.rstrip("/") + "/" if bucket.key else ""
        old = [key.removeprefix(prefix) for key in bucket.objects(prefix) if not key.endswith("/")]
        refuse_foreign(old)
        new = files_under(self.path)
        for name in new:
            client.upload_file(os.path.join(self.path, name), bucket.name, prefix + name)
        for name in set(old) - set(new):
            client.delete_object(Bucket=bucket.name, Key=prefix + name)

    def discard(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        with suppress(OSError):
            os.remove(self.path)
