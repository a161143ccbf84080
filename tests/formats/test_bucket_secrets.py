def test_a_bucket_named_by_the_environment_is_neither_shown_nor_stored(s3, cli, tmp_path, monkeypatch):
    s3.create_bucket(Bucket="zqhidden")
    monkeypatch.setenv("LAKE", "zqhidden")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    (tmp_path / "p.ply").write_text(
        """
root = f"s3://{env('LAKE')}"
df {"n": [1, 2]} |> write_parquet(root + "/in/a.parquet") |> write_delta(root + "/d", mode="overwrite")
read_parquet(root + "/in/*.parquet") |> summarize(n = sum(n)) |> write_csv("sum.csv")
versioned = read_delta(root + "/d") |> write_csv("d.csv")
missing = read_csv(root + "/none.csv")
no_table = read_delta(root + "/in")
no_bucket = read_delta(root + "-not/d")
"""
    )
    for options in (["--explain", "--traceback"], ["--log-format", "json"]):
        done = cli("run", "p.ply", "--keep-going", *options)
        assert done.returncode == 1 and "s3://***/none.csv" in done.stderr
        assert [line for line in (done.stdout + done.stderr).splitlines() if "zqhidden" in line] == []
    assert (tmp_path / "sum.csv").read_text() == "n\n3\n"
    assert [path for path in tmp_path.rglob("*") if path.is_file() and b"zqhidden" in path.read_bytes()] == []
