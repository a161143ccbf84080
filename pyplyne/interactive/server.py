"""One session over HTTP."""

import asyncio
import json
import sys
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from aiohttp import web
from aiohttp.typedefs import Handler

from pyplyne.diagnostics import UsageError, with_hint
from pyplyne.interactive.access import AccessRules, is_loopback
from pyplyne.interactive.interpreter import Interpreter
from pyplyne.interactive.listening import issue_token, listen
from pyplyne.interactive.outcome import Outcome
from pyplyne.processes.signals import exiting_on_signals

MOST_BYTES = 5_000_000  # of a request's body
MOST_WAITING = 256


class Routes:
    def __init__(self, interpreter: Interpreter, access: AccessRules, shapes: Mapping[str, str]) -> None:
        self.interpreter, self.access = interpreter, access
        self.known_shapes = shapes  # as of the last snippet, so that asking never waits for the next
        self.turns = ThreadPoolExecutor(1)
        self.waiting = 0

    def application(self) -> web.Application:
        application = web.Application(middlewares=[self.screen], client_max_size=MOST_BYTES + 1)
        application.add_routes([web.get("/health", self.health), web.get("/shapes", self.shapes)])
        application.add_routes([web.post("/run", self.run), web.post("/interrupt", self.interrupt)])
        return application

    @web.middleware
    async def screen(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if reason := self.access.foreign(request.headers, request.get_extra_info("sockname", [None])[0]):
            raise web.HTTPForbidden(text=f"{reason}\n")
        if request.path != "/health" and not self.access.admits(request.headers.get("Authorization", "")):
            text = "this server needs its token: set PYPLYNE_TOKEN, or send `Authorization: Bearer TOKEN`\n"
            raise web.HTTPUnauthorized(text=text, headers={"WWW-Authenticate": "Bearer"})
        if (size := request.content_length or 0) > MOST_BYTES:
            text = f"this snippet is too large: the limit is {MOST_BYTES:,} bytes\n"
            raise web.HTTPRequestEntityTooLarge(MOST_BYTES, size, text=text)
        return await handler(request)

    async def health(self, request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def shapes(self, request: web.Request) -> web.Response:
        return web.json_response(self.known_shapes)

    async def interrupt(self, request: web.Request) -> web.Response:
        if self.waiting:
            self.interpreter.child.interrupt()
        return web.Response(text="interrupted\n" if self.waiting else "nothing is running\n")

    async def run(self, request: web.Request) -> web.Response:
        try:
            source = await request.text()
        except (UnicodeError, LookupError):
            raise web.HTTPBadRequest(text=f"the body isn't {request.charset or 'UTF-8'} text\n") from None
        filename = request.query.get("filename")
        if filename and not filename.isprintable():
            raise web.HTTPBadRequest(text="the filename has a control character\n")
        if self.waiting >= MOST_WAITING:
            raise web.HTTPServiceUnavailable(text=f"{MOST_WAITING} snippets are waiting already, which is the limit\n")
        self.waiting += 1
        try:
            outcome = await asyncio.wrap_future(self.turns.submit(self._take_turn, source, filename))
        finally:
            self.waiting -= 1
        wanted = request.query.get("format") or ("application/json" in request.headers.get("Accept", "") and "json")
        if wanted == "json":
            text, kind = json.dumps(outcome.as_json()) + "\n", "application/json"
        else:
            text, kind = _as_text(outcome), "text/plain"
        body = text.encode(errors="backslashreplace")
        headers = {"X-Content-Type-Options": "nosniff"}
        return web.Response(
            body=body, status=200 if outcome.ok else 500, content_type=kind, charset="utf-8", headers=headers
        )

    def _take_turn(self, source: str, filename: str | None) -> Outcome:
        outcome = self.interpreter.run("run", source, filename)
        self.known_shapes = self.interpreter.run("shapes").shapes or {} if outcome.shapes is None else outcome.shapes
        return outcome._replace(shapes=self.known_shapes, filename=outcome.filename or filename)


def _as_text(outcome: Outcome) -> str:
    parts = [part for part in (outcome.stdout, outcome.stderr, outcome.message) if part] or ["ok"]
    return "".join(part.removesuffix("\n") + "\n" for part in parts)


def serve(
    host: str, port: int, files: Sequence[str], params: Mapping[str, object], allowed: Collection[str], *, open_: bool
) -> int:
    """Gives the exit status. An `open_` server asks for no token."""
    if open_ and not is_loopback(host):
        raise with_hint(UsageError(f"--no-token would let anyone who can reach {host} run code"), "use 127.0.0.1")
    with exiting_on_signals(), ExitStack() as cleanup:
        listener = cleanup.enter_context(listen(host, port))
        port = listener.getsockname()[1]
        token = None if open_ else issue_token(host, port, cleanup)
        interpreter = cleanup.enter_context(closing(Interpreter(params)))
        for file in files:
            if error := interpreter.run("load", file).diagnostic:
                print(error.display, file=sys.stderr)
                return 1 if error.phase == "runtime" else 2
        rules = AccessRules.at(host, token.text if token else None, allowed)
        routes = Routes(interpreter, rules, interpreter.run("shapes").shapes or {})
        cleanup.callback(routes.turns.shutdown, wait=False, cancel_futures=True)
        access = token.whereabouts if token else "no token"
        address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        print(f"serving at {address} with {access}", file=sys.stderr, flush=True)
        web.run_app(
            routes.application(), sock=listener, shutdown_timeout=0.2, print=None, access_log=None, handle_signals=False
        )
        return 0
