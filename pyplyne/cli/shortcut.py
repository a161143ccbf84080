"""Reads the commonest `run` command lines, as loading typer takes longer than a run that has nothing to do.

Anything else, including every mistake, is left to typer.
"""

from typing import Any

_FLAGS = ("--dry-run", "--no-write", "--explain", "--force", "--no-cache", "--keep-going", "--wait", "--quiet")
_LISTS = {"-t": "target", "--target": "target", "-p": "param", "--param": "param", "--params": "param_files"}
_TEXTS = {
    "-C": "directory",
    "--env": "env",
    "--summary": "summary",
    "--format": "format",
    "--log-format": "log_format",
    "--memory": "memory",
}
_CHOICES = {"format": ("table", "csv", "json"), "log_format": ("text", "json")}


def read_run(arguments: list[str]) -> dict[str, Any] | None:
    """The arguments of `run_command`."""
    if not arguments or not (arguments[0] == "run" or arguments[0].endswith(".ply")):
        return None
    options: dict[str, Any] = {}
    words = iter(arguments[arguments[0] == "run" :])
    for word in words:
        if word in _FLAGS or word == "-q":
            options["quiet" if word == "-q" else word[2:].replace("-", "_")] = True
        elif not word.startswith("-") and "file" not in options:
            options["file"] = word
        elif (value := next(words, None)) is None:
            return None
        elif word in ("-j", "--jobs") and value.isascii() and value.isdecimal() and len(value) < 6 and int(value):
            options["jobs"] = int(value)
        elif word in _LISTS:
            options.setdefault(_LISTS[word], []).append(value)
        elif word in _TEXTS and value in _CHOICES.get(_TEXTS[word], [value]):
            options[_TEXTS[word]] = value
        else:
            return None
    return options if "file" in options else None
