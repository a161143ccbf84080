"""Builds the playground as a static site: `python playground/build.py [FOLDER]`. It needs npm."""

import json
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib import import_module
from pathlib import Path

from pyplyne.dag.render import viewer

HERE = Path(__file__).parent
PYODIDE = ["pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "pyodide-lock.json", "python_stdlib.zip"]
# Pure Python, so the browser runs the very files that are installed here.
PACKAGES = ["pyplyne", "lark", "pygments"]
PYGMENTS_LEXERS = {"__init__.py", "_mapping.py", "python.py"}
PIPELINES = ["sales.ply", "sessions.ply", "tpch.ply"]


def build(site: Path) -> None:
    npm = shutil.which("npm") or sys.exit("error: the playground needs npm, which comes with Node.js")
    subprocess.run([npm, "install", "--no-audit", "--no-fund", "--ignore-scripts", "--silent"], cwd=HERE, check=True)
    shutil.copytree(HERE / "page", site, dirs_exist_ok=True)
    (site / "vendor").mkdir(exist_ok=True)
    for name in PYODIDE:
        shutil.copy(HERE / "node_modules" / "pyodide" / name, site / "vendor")
    (site / "viewer.js").write_text(viewer.script(), encoding="utf-8")
    (site / "viewer.css").write_text(viewer.stylesheet(), encoding="utf-8")
    write_packages(site / "packages.zip")
    (site / "examples.js").write_text(f"export default {json.dumps(examples())};\n", encoding="utf-8")


def write_packages(path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(HERE / "bridge.py", "bridge.py")
        for package in PACKAGES:
            folder = Path(import_module(package).__path__[0])
            for file in sorted([*folder.rglob("*.py"), *folder.rglob("*.lark")]):
                if package != "pygments" or file.parent.name != "lexers" or file.name in PYGMENTS_LEXERS:
                    archive.write(file, file.relative_to(folder.parent))


def examples() -> list[dict[str, object]]:
    paths = [*sorted((HERE / "examples").glob("*.ply")), *(HERE.parent / "pipelines" / name for name in PIPELINES)]
    headers = tomllib.loads((HERE / "examples" / "headers.toml").read_text(encoding="utf-8"))
    sources = {path.name: path.read_text(encoding="utf-8") for path in paths}
    return [
        {"id": name, "name": name, "source": text, "headers": headers.get(name, {})} for name, text in sources.items()
    ]


if __name__ == "__main__":
    target = Path(sys.argv[1]) if sys.argv[1:] else HERE / "dist"
    build(target)
    print(f"To open it, run `python -m http.server --bind 127.0.0.1 -d {target}` and go to http://127.0.0.1:8000")
