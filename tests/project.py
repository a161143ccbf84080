"""A folder with a pipeline in it, to run, change and run again."""

import json

from tests.inprocess import command


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


class Project:
    def __init__(self, folder):
        self.folder = folder

    def write(self, source=None, **files):
        """In a file's name, `__` stands for a slash and the last `_` for the dot."""
        named = {".".join(name.replace("__", "/").rsplit("_", 1)): text for name, text in files.items()}
        write(self.folder, named | ({"p.ply": source} if source else {}))

    def edit(self, old, new):
        assert old in self.read("p.ply")
        self.write(self.read("p.ply").replace(old, new))

    def read(self, name):
        return (self.folder / name).read_text()

    def run(self, *arguments, exit=0, env=None):
        done = command("run", "p.ply", "--summary", "record.json", *arguments, cwd=self.folder, env=env)
        assert done.returncode == exit, done.stderr
        done.record = json.loads(self.read("record.json"))
        done.statuses = {node["name"]: node["status"] for node in done.record["nodes"]}
        done.ran = {node["name"]: node["reason"] for node in done.record["nodes"] if node["status"] != "cached"}
        return done

    def value(self, name, *arguments):
        return json.loads(self.run("-t", name, "--format", "json", *arguments).stdout)[name]
