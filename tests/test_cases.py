"""Runs `cases/*.toml`. A [[case]] is one command in an empty folder, and each [[case.then]] a further one there.

Before the command: `source` is written to p.ply, `files` are written, `edit` replaces text in p.ply, `remove` deletes.
The command: `args` (by default "run p.ply") and `env`.
After it: `r` is the JSON of the node r; `out` is all of standard output; `error` a pattern in standard error; `exit`
the status; `edges` and `no_edges` are of the JSON graph; `status` is by node; `contents` and `absent` are of files.
"""

import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest

from tests.inprocess import command

CASES = [
    pytest.param(case, id=f"{path.stem}: {case['name']}")
    for path in sorted(Path(__file__).with_name("cases").glob("*.toml"))
    for case in tomllib.loads(path.read_text())["case"]
]
NEEDS_A_PROCESS = re.compile(r"--sandbox|--timeout|backfill|schedule")


def prepare(step, folder):
    files = dict(step.get("files", {}))
    if "source" in step:
        files["p.ply"] = step["source"]
    if "edit" in step:
        files["p.ply"] = (folder / "p.ply").read_text().replace(*step["edit"])
    for name, spec in files.items():
        spec = {"text": spec} if isinstance(spec, str) else spec
        text = eval(spec["python"]) if "python" in spec else spec["text"]
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode(spec.get("encoding", "utf-8")))
    for name in step.get("remove", []):
        (folder / name).unlink()


def parsed(text):
    """Keys keep their order, and floats are rounded past any difference in the order of a sum."""
    return json.loads(text, object_pairs_hook=list, parse_float=lambda digits: float(f"{float(digits):.12g}"))


@pytest.mark.parametrize("case", CASES)
def test_case(case, tmp_path, cli):
    for step in [case, *case.get("then", [])]:
        prepare(step, tmp_path)
        line = step.get("args", "run p.ply")
        arguments = shlex.split(line) + (["-t", "r", "--format", "json"] if "r" in step else [])
        arguments += ["--summary", ".record.json"] if "status" in step else []
        done = (cli if NEEDS_A_PROCESS.search(line) else command)(*arguments, cwd=tmp_path, env=step.get("env"))

        if "error" in step:
            message = done.stderr
            for quoted in (line for file in tmp_path.glob("p.ply") for line in file.read_text().splitlines()):
                message = message.replace(quoted.strip(), "")
            assert re.search(step["error"], message, re.DOTALL | re.IGNORECASE), done.stderr
            assert done.returncode and "Traceback (most" not in done.stderr
        assert done.returncode == step.get("exit", done.returncode if "error" in step else 0), done.stderr
        if "out" in step:
            assert done.stdout.strip() == step["out"].strip()
        if "r" in step:
            assert dict(parsed(done.stdout))["r"] == parsed(step["r"])
        if "edges" in step or "no_edges" in step:
            edges = json.loads(done.stdout)["edges"]
            assert all(edge in edges for edge in step.get("edges", []))
            assert not any(edge in edges for edge in step.get("no_edges", []))
        if "status" in step:
            nodes = json.loads((tmp_path / ".record.json").read_text())["nodes"]
            assert step["status"].items() <= {node["name"]: node["status"] for node in nodes}.items(), nodes
        for name, text in step.get("contents", {}).items():
            assert (tmp_path / name).read_text() == text
        assert not [name for name in step.get("absent", []) if (tmp_path / name).exists()]
