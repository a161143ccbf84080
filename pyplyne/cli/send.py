"""`pyplyne send`. Editors start it at a keystroke, so it uses argparse: importing typer would double its time."""

import os
import sys
from argparse import ArgumentParser, Namespace

from pyplyne.interactive.client import DEFAULT_HOST, DEFAULT_PORT, NoAnswer, post


def command() -> None:
    """Run a snippet in the session of `pyplyne serve`."""
    parser = _parser()
    options = parser.parse_args(sys.argv[2:])
    if options.url and (options.host or options.port):
        parser.error("give --url, or --host and --port, but not both")
    if not 0 < options.timeout <= 1e9:
        parser.error("--timeout takes a positive number of seconds")
    name = options.filename or (options.file and os.path.abspath(options.file))
    query = {key: value for key, value in {"filename": name, "format": options.json and "json"}.items() if value}
    url = _url(options)
    try:
        path, source = ("/interrupt", b"") if options.interrupt else ("/run", _source(options))
        status, answer = post(url, path, query, source, options.timeout)
    except OSError as error:
        parser.exit(2, f"error: can't read {options.file or 'standard input'}: {error.strerror}\n")
    except ValueError as error:
        parser.exit(2, f"error: the server's address is no good: {error}\n")
    except NoAnswer as error:
        parser.exit(1, f"error: {error}\n")
    except KeyboardInterrupt:
        parser.exit(130)
    stream = sys.stdout if status == 200 else sys.stderr
    stream.buffer.write(answer)
    sys.exit(int(status != 200))


def _parser() -> ArgumentParser:
    parser = ArgumentParser("pyplyne send", description=command.__doc__, allow_abbrev=False)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--expr", "-e", metavar="SOURCE", help="the snippet; with no --expr or --file, standard input")
    source.add_argument("--file", "-f", help="a file that holds it")
    source.add_argument("--interrupt", action="store_true", help="stop the snippet that is running instead")
    parser.add_argument("--url", help="the server's address; by default PYPLYNE_URL")
    parser.add_argument("--host", help=f"by default {DEFAULT_HOST}")
    parser.add_argument("--port", type=int, help=f"by default {DEFAULT_PORT}")
    parser.add_argument("--json", action="store_true", help="print the answer as JSON")
    parser.add_argument("--filename", "--source-name", metavar="NAME", help="the snippet's name in diagnostics")
    parser.add_argument("--timeout", type=float, default=30, metavar="SECONDS", help="how long to wait; by default 30")
    return parser


def _url(options: Namespace) -> str:
    given = options.url or (not (options.host or options.port) and os.environ.get("PYPLYNE_URL"))
    host = (options.host or DEFAULT_HOST).strip("[]")
    return given or f"http://{f'[{host}]' if ':' in host else host}:{options.port or DEFAULT_PORT}"


def _source(options: Namespace) -> bytes:
    if options.expr is not None:
        return os.fsencode(options.expr)
    if not options.file:
        return sys.stdin.buffer.read()
    with open(options.file, "rb") as file:
        return file.read()
