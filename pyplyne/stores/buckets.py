"""Listing, fetching and uploading `s3://` objects."""

import os
import posixpath
import re
import shutil
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from pyplyne.dag.places import is_pattern
from pyplyne.diagnostics import with_hint
from pyplyne.secrets import remember_options
from pyplyne.stores.copies import copy_of, scratch_path
from pyplyne.stores.extras import require
from pyplyne.stores.globs import FileTree
from pyplyne.stores.staging import files_under, refuse_foreign

# Polars and deltalake know each setting by several names, with or without `aws_` in front.
_OTHER_NAMES = {"endpoint": "endpoint_url", "token": "session_token", "default_region": "region"}


class Bucket:
    """The bucket of a URL, reached with Polars' `storage_options` or else with the usual AWS settings."""

    def __init__(self, url: str, storage_options: Mapping[str, Any] | None) -> None:
        if not url.startswith("s3://"):
            error = ValueError(f"{url.partition('://')[0]}:// paths aren't supported here")
            raise with_hint(error, "use a local path or an s3:// one")
        self.name, _, self.key = url.removeprefix("s3://").partition("/")
        self.tags: dict[str, str] = {}  # the version of each URL that `files` has given
        self._options = dict(storage_options or {})
        given = self._given = {_setting(name): value for name, value in self._options.items()}
        boto3, core = require("boto3", "s3"), require("botocore.session", "s3").get_session()
        core.register_component("data_loader", _loader())
        self._session = boto3.Session(
            given.get("access_key_id"),
            given.get("secret_access_key"),
            given.get("session_token"),
            given.get("region") or os.environ.get("AWS_REGION"),
            botocore_session=core,
            profile_name=given.get("profile"),
        )
        self._is_anonymous = str(given.get("skip_signature")).lower() == "true"
        signature = require("botocore", "s3").UNSIGNED if self._is_anonymous else None
        variables = ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
        self.client = self._session.client(
            "s3",
            endpoint_url=given.get("endpoint_url") or next(filter(None, map(os.environ.get, variables)), None),
            config=require("botocore.config", "s3").Config(signature_version=signature),
        )

    def driver_options(self) -> dict[str, str]:
        """What the client has settled on, for libraries that would look in other places, or in another order."""
        settled = {"endpoint_url": self.client.meta.endpoint_url, "region": self.client.meta.region_name}
        if re.fullmatch(r"https://s3[\w.-]*\.amazonaws\.com", settled["endpoint_url"]):
            settled = {"region": self._session.region_name}  # with none, they look for the bucket's own
        elif settled["endpoint_url"].startswith("http://"):
            settled["allow_http"] = "true"
        if not self._is_anonymous and (credentials := self._session.get_credentials()):
            keys = credentials.get_frozen_credentials()
            if not isinstance(credentials, require("botocore.credentials", "s3").RefreshableCredentials):
                settled |= {"access_key_id": keys.access_key, "secret_access_key": keys.secret_key}
                settled |= {"session_token": keys.token, "profile": None}
        options = {name: value for name, value in self._options.items() if _setting(name) not in settled}
        options |= {f"aws_{name}": value for name, value in settled.items() if value}
        remember_options(options)
        return options

    def objects(self, prefix: str, most: int | None = None) -> dict[str, tuple[str, int]]:
        """The version and size of each key."""
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket=self.name, Prefix=prefix, PaginationConfig={"MaxItems": most, "PageSize": most}
        )
        return {item["Key"]: (item["ETag"], item["Size"]) for page in pages for item in page.get("Contents", ())}

    def head(self, key: str) -> tuple[str, int] | None:
        if not key or key.endswith("/"):
            return None
        try:
            found = self.client.head_object(Bucket=self.name, Key=key)
            return found["ETag"], found["ContentLength"]
        except self.client.exceptions.ClientError as error:
            if error.response["Error"]["Code"] != "404":  # a refusal doesn't show that it is absent
                with suppress(self.client.exceptions.ClientError):
                    return self.objects(key, most=1).get(key)
        return None

    def has_folder(self, key: str) -> bool:
        with suppress(self.client.exceptions.ClientError):  # one object may be readable where listing isn't
            return any(not name.endswith("/") for name in self.objects(f"{key}/", most=10))
        return False

    def files(self) -> list[str]:
        """The URLs that the path stands for, by the rules for local paths."""
        single = self.head(self.key)
        if single and not self.has_folder(self.key):
            objects, keys = {self.key: single}, [self.key]
        elif single and single[1]:
            error = ValueError("it is both an object and a folder")
            raise with_hint(error, "end the path with / to read the folder, or delete the one that is out of date")
        else:
            folder = self.key.rstrip("/")
            objects = self.objects(re.split(r"[*?\[]", folder)[0] if is_pattern(folder) else folder and f"{folder}/")
            keys = _Keys(objects).files(folder)
        self.tags |= {self.url(key): objects[key][0] for key in keys}
        return list(map(self.url, keys))

    def url(self, key: str) -> str:
        return f"s3://{self.name}/{key}"

    def fetch(self, url: str) -> str:
        key = url.removeprefix(self.url(""))
        source = f"download from {self.client.meta.endpoint_url}"
        return copy_of(url, source, lambda path: self.client.download_file(self.name, key, path), self.tags[url])


@cache
def _loader() -> object:
    """Reading the description of S3's API takes most of the time that a new client needs."""
    return require("botocore.loaders", "s3").create_loader()


def _setting(name: str) -> str:
    name = name.lower().removeprefix("aws_")
    return _OTHER_NAMES.get(name, name)


class _Keys(FileTree):
    """Keys as files in folders. Tools mark a folder with an empty object of its name, with or without a slash."""

    def __init__(self, objects: Mapping[str, tuple[str, int]]) -> None:
        self._folders: defaultdict[str, set[str]] = defaultdict(set)
        self._files: defaultdict[str, set[str]] = defaultdict(set)
        for key in objects:
            folder = key.rpartition("/")[0]
            self._folders.setdefault(folder, set())
            while folder:
                folder, _, name = folder.rpartition("/")
                self._folders[folder].add(name)
        for key, (_, size) in objects.items():
            folder, _, name = key.rpartition("/")
            if name and (size or key not in self._folders):
                self._files[folder].add(name)

    def entries(self, folder: str) -> tuple[list[str], list[str]]:
        return list(self._files.get(folder, ())), list(self._folders.get(folder, ()))

    def is_file(self, path: str) -> bool:
        folder, name = self.split(path)
        return name in self._files.get(folder, ())

    def is_folder(self, path: str) -> bool:
        return path in self._folders

    def split(self, path: str) -> tuple[str, str]:
        return posixpath.split(path)

    def join(self, folder: str, name: str) -> str:
        return f"{folder}/{name}" if folder else name

    def fits(self, name: str, pattern: str) -> bool:
        return fnmatchcase(name, pattern)


class Upload:
    """The next version of an object, or of a folder of partitions. Write it at `path`."""

    def __init__(self, bucket: Bucket) -> None:
        self.bucket = bucket
        self.path = scratch_path()
        self.replaces: set[str] | None = None  # which of a folder's objects, if not all

    def publish(self) -> None:
        bucket, client = self.bucket, self.bucket.client
        if not os.path.isdir(self.path):
            if bucket.has_folder(bucket.key):
                raise with_hint(IsADirectoryError("it is a folder"), "add the file's name to the path")
            client.upload_file(self.path, bucket.name, bucket.key)
            return
        if (single := bucket.head(bucket.key.rstrip("/"))) and single[1]:
            raise with_hint(NotADirectoryError("it is a file"), "partition_by= writes a folder")
        prefix = bucket.key.rstrip("/") + "/" if bucket.key else ""
        objects = bucket.objects(prefix)
        tree = _Keys(objects)
        old = [key.removeprefix(prefix) for key in objects if tree.is_file(key)]
        refuse_foreign(old)
        new = files_under(self.path)
        for name in new:
            client.upload_file(os.path.join(self.path, name), bucket.name, prefix + name)
        for name in set(old if self.replaces is None else self.replaces) - set(new):
            client.delete_object(Bucket=bucket.name, Key=prefix + name)

    def discard(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        with suppress(OSError):
            os.remove(self.path)
