import os
from pathlib import Path

import pytest

from benchmarks.postgres import find_initdb, free_port
from benchmarks.postgres import server as postgres_server
from pyplyne import run
from tests.formats.sql import execute

PASSWORD = "s3cr3t@pass/word"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def save():
    def save(name, contents, encoding="utf-8"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(contents if isinstance(contents, bytes) else contents.encode(encoding))

    return save


@pytest.fixture
def ply():
    """Runs a program and gives its last value. `ply.warnings` has what it then printed to standard error."""

    def ply(source, **context):
        outcome = run(source, context)
        ply.warnings = outcome.stderr
        return outcome.result

    return ply


@pytest.fixture
def failure(ply):
    """Runs a program that must fail, and gives the message with its hints."""

    def failure(source, **context):
        with pytest.raises(Exception) as caught:
            ply(source, **context)
        return "\n".join([str(caught.value), *getattr(caught.value, "__notes__", [])])

    return failure


@pytest.fixture(params=["small", "large", "huge"])
def any_size(request, monkeypatch):
    """Takes a file of a few hundred bytes down each of the paths that files of these sizes take."""
    from pyplyne.formats.delimited import scanning, survey
    from pyplyne.formats.delimited import source as delimited

    if request.param != "small":
        monkeypatch.setattr(survey, "SAMPLE_BYTES", 128)
        monkeypatch.setattr(delimited, "_FEW_FILES", 0)
    if request.param == "huge":
        monkeypatch.setattr(scanning, "_LARGE_BYTES", 0)
    return request.param


@pytest.fixture(scope="session")
def postgres():
    """The URI of a PostgreSQL server on loopback."""
    if not find_initdb():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("PostgreSQL is not installed")
    with postgres_server(PASSWORD) as uri:
        yield uri


@pytest.fixture
def empty_postgres(postgres):
    execute(postgres, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    return postgres


@pytest.fixture(params=["sqlite", "postgres"])
def uri(request):
    """An empty database of each kind."""
    return "sqlite:///db/shop.db" if request.param == "sqlite" else request.getfixturevalue("empty_postgres")


@pytest.fixture(scope="session")
def _s3_endpoint():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", free_port(), verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def s3(_s3_endpoint, monkeypatch):
    """A client of a server on loopback that has the bucket `lake`. Every other client is pointed there too."""
    import boto3

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {
        "ACCESS_KEY_ID": "dummy-key-id",
        "SECRET_ACCESS_KEY": "dummy-secret-key",
        "ENDPOINT_URL": _s3_endpoint,
        "REGION": "us-east-1",
        "DEFAULT_REGION": "us-east-1",
        "ALLOW_HTTP": "true",
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": os.devnull,
        "SHARED_CREDENTIALS_FILE": os.devnull,
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "127.0.0.1")
    client = boto3.client("s3", endpoint_url=_s3_endpoint)
    client.create_bucket(Bucket="lake")
    return client
