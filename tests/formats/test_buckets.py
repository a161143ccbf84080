from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest


def keys(s3, prefix):
    return [item["Key"] for item in s3.list_objects_v2(Bucket="lake", Prefix=prefix).get("Contents", [])]


@pytest.mark.parametrize("verb", ["csv", "parquet", "jsonl", "delta"])
def test_round_trip(verb, s3, ply):
    url = f"s3://lake/trip/a.{verb}"
    assert ply(f'df {{"k": ["0870"], "n": [1]}} |> write_{verb}("{url}")\nread_{verb}("{url}")').rows() == [("0870", 1)]


def test_a_glob_of_messy_objects(s3, ply):
    s3.put_object(Bucket="lake", Key="in/1.csv", Body=b"n,k\n1,a\n")
    s3.put_object(Bucket="lake", Key="in/2.csv", Body="k;n\nKäse für Größe;2,5\n".encode("cp1252"))
    assert ply('read_csv("s3://lake/in/*.csv")').rows() == [(1.0, "a"), (2.5, "Käse für Größe")]


def test_partitions_leave_nothing_stale(s3, ply):
    program = 'df {"k": ks} |> write_parquet("s3://lake/parts", partition_by=k)\nread_parquet("s3://lake/parts")'
    assert ply(program, ks=["a", "b c"]).rows() == [("a",), ("b c",)]
    assert ply(program, ks=["a"]).rows() == [("a",)]
    assert len(keys(s3, "parts/")) == 1


def test_failures_name_the_url_and_publish_nothing(s3, failure):
    assert "can't read s3://lake/none.csv" in failure('read_csv("s3://lake/none.csv")')
    assert "can't write s3://nowhere/a.csv" in failure('df {"n": [1]} |> write_csv("s3://nowhere/a.csv")')
    failure('df {"n": [1]} |> check(n > 1, "too small") |> write_csv("s3://lake/checked.csv")')
    assert keys(s3, "checked") == []


def test_keys_show_nowhere(s3, cli, save, tmp_path):
    login = '"aws_access_key_id": "dummy-id-0123", "aws_secret_access_key": env("K")'
    keys = f'{{{login}, "endpoint_url": "{s3.meta.endpoint_url}"}}'
    write, read = (f'{verb}_parquet("s3://lake/k.parquet", storage_options=keys)' for verb in ("write", "read"))
    save("p.ply", f'keys = {keys}\ndf {{"n": [1]}} |> {write}\n{read} |> write_csv("a.csv")\n')
    run = cli("run", "p.ply", "--explain", "--summary", "run.json", env={"K": "dummy-hush-4567"})
    kept = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert (tmp_path / "a.csv").read_text() == "n\n1\n"
    assert "dummy-hush" not in run.stdout + run.stderr + kept.decode("latin-1")


def test_a_web_address(s3, ply, failure):
    s3.put_object(Bucket="lake", Key="web.csv", Body=b"n\n1\n", ACL="public-read")
    assert ply(f'read_csv("{s3.meta.endpoint_url}/lake/web.csv")').item() == 1
    assert "none.csv?token=***" in failure(f'read_csv("{s3.meta.endpoint_url}/lake/none.csv?token=abc")')


def test_a_web_address_as_a_browser_shows_it(s3, ply):
    s3.put_object(Bucket="lake", Key="Größe 表.csv", Body=b"n\n1\n", ACL="public-read")
    for name in ("Größe 表.csv?für=é", "Gr%C3%B6ße%20表.csv"):
        assert ply(f'read_csv("{s3.meta.endpoint_url}/lake/{name}")').item() == 1


def test_an_object_and_a_folder_of_one_name(s3, ply, failure):
    rows = 'df {"k": ["a"]} |> write_parquet'
    ply(f'{rows}("s3://lake/file")\n{rows}("s3://lake/folder", partition_by=k)')
    assert "it is a file" in failure(f'{rows}("s3://lake/file", partition_by=k)')
    assert "it is a folder" in failure(f'{rows}("s3://lake/folder")')
    for marker in ("folder", "folder/k=a", "folder/k=a_$folder$"):
        s3.put_object(Bucket="lake", Key=marker, Body=b"")
    assert ply(f'{rows}("s3://lake/folder", partition_by=k)\nread_parquet("s3://lake/folder")').rows() == [("a",)]
    s3.copy_object(Bucket="lake", Key="folder", CopySource="lake/file")
    assert "both an object and a folder" in failure('read_parquet("s3://lake/folder")')
    assert ply('read_parquet("s3://lake/folder/")').rows() == [("a",)]


@pytest.fixture
def decoy():
    """The address of another server on loopback, which refuses whatever it is asked."""

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(403)

        do_HEAD = do_PUT = do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("verb", ["csv", "parquet", "ipc", "delta"])
@pytest.mark.parametrize("way", ["endpoint", "AWS_ENDPOINT_URL_S3", "aws_endpoint_url"])
def test_every_format_takes_the_same_endpoint(verb, way, s3, decoy, ply, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", decoy)
    monkeypatch.delenv("AWS_ALLOW_HTTP")
    options = {way: s3.meta.endpoint_url} if way.islower() else None
    if not options:
        monkeypatch.setenv(way, s3.meta.endpoint_url)
    place = f'"s3://lake/{way}/a.{verb}", storage_options=options'
    assert ply(f'df {{"n": [1]}} |> write_{verb}({place})\nread_{verb}({place})', options=options).item() == 1
    assert keys(s3, f"{way}/a.{verb}")


def test_rejected_rows_go_to_a_bucket(s3, ply):
    s3.put_object(Bucket="lake", Key="lines/a.jsonl", Body=b'{"n": 1}\n{broken\n')
    for _ in range(2):
        assert ply('read_jsonl("s3://lake/lines/*.jsonl", rejects="s3://lake/lines/bad.jsonl")').item() == 1
    assert s3.get_object(Bucket="lake", Key="lines/bad.jsonl")["Body"].read() == b"{broken\n"


def test_an_object_that_is_listed_but_forbidden_isnt_missing(s3, failure, monkeypatch):
    from botocore.client import BaseClient
    from botocore.exceptions import ClientError

    s3.put_object(Bucket="lake", Key="forbidden.csv", Body=b"n\n1\n")
    call = BaseClient._make_api_call

    def forbidding(client, operation, arguments):
        if operation in ("HeadObject", "GetObject"):
            raise ClientError({"Error": {"Code": "403", "Message": "Forbidden"}}, operation)
        return call(client, operation, arguments)

    monkeypatch.setattr(BaseClient, "_make_api_call", forbidding)
    assert "Forbidden" in failure('read_csv("s3://lake/forbidden.csv", missing="empty")')
