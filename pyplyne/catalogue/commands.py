"""Commands, and the paths that commands and Python calls read and write."""

from pyplyne.catalogue.entry import Format, Mode, StepRole, Verb
from pyplyne.diagnostics import with_hint

_ANY_FILE = Format("")
_MAKE = "sh(f\"echo hello > {output('in/a.txt')}\")\n"


def refused_command_text() -> TypeError:
    error = TypeError("sh takes a list of words, or a string that is written in place")
    return with_hint(error, 'write sh(f"program {value}") or sh(["program", value]), which keep each value one word')


def _path_verb(name: str, signature: str, doc: str, example: str, prints: str, role: StepRole) -> Verb:
    verb = Verb(name, f"verbs.paths:{name}", signature, doc, example, prints, None, None, (Mode.PATH,), required=1)
    return verb._replace(access="writes" if role is StepRole.OUTPUT else "reads", format=_ANY_FILE, role=role)


VERBS: list[Verb] = [
    _path_verb(
        "file",
        "file(path)",
        "A `pathlib.Path` to a file or folder that exists, as an input in the graph.",
        _MAKE + 'print(file("in/a.txt").read_text())',
        "hello",
        StepRole.INPUT,
    ),
    _path_verb(
        "files",
        "files(pattern, exclude=, missing=)",
        "The paths that match, in name order, as inputs in the graph. It is an error if there are none, unless "
        '`missing="empty"`.',
        _MAKE + 'files("in/*.txt") |> map(_.stem) |> print',
        "['a']",
        StepRole.INPUT,
    )._replace(gives="seq", options={"exclude": Mode.VALUE, "missing": Mode.VALUE}),
    _path_verb(
        "output",
        "output(path)",
        "A path for the call around it to write to. The file replaces `path` in one step if that call succeeds.",
        'output("out/a.txt").write_text("hello")\nprint(file("out/a.txt").read_text())',
        "hello",
        StepRole.OUTPUT,
    ),
    Verb(
        "sh",
        "verbs.commands:sh",
        "sh(command)",
        "Runs a list of words, or a string written in place, in which each value is one word and a list several. "
        "Gives `.stdout` and `.outputs`.",
        'name = "a; b"\nprint(sh(f"echo {name} | tr a-z A-Z").stdout)',
        "A; B",
        None,
        None,
        (Mode.VALUE,),
        required=1,
        role=StepRole.COMMAND,
    ),
]
