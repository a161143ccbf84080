"""Serves the pages on loopback, to whoever has the token."""

import asyncio
import hmac
import secrets
import sys
from contextlib import ExitStack

from aiohttp import web

from pyplyne.dag.render import viewer
from pyplyne.interactive.access import AccessRules
from pyplyne.interactive.listening import issue_token, listen
from pyplyne.processes.signals import exiting_on_signals
from pyplyne.ui import pages
from pyplyne.ui.routes import ProjectPages

HOST = "127.0.0.1"
MOST_BYTES = 4096  # of a request's body, which can only be a token
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline';"
    " img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_FILES = {
    "/ui.css": (pages.stylesheet, "text/css"),
    "/ui.js": (pages.script, "text/javascript"),
    "/viewer.js": (viewer.script, "text/javascript"),
}


class PageServer:
    def __init__(self, root: str, token: str, port: int) -> None:
        self.site, self.access = ProjectPages(root), AccessRules.at(HOST, token, ())
        # A browser sends a cookie to every port of this machine, so it isn't the token, which `serve` may share.
        self.cookie, self.pass_key = f"pyplyne-ui-{port}", secrets.token_urlsafe(32)

    def application(self) -> web.Application:
        application = web.Application(client_max_size=MOST_BYTES)
        application.add_routes([web.get("/{page:.*}", self.get), web.post("/{page:.*}", self.sign_in)])
        return application

    def _screen(self, request: web.Request) -> None:
        if self.access.foreign(request.headers, HOST):
            raise web.HTTPForbidden(text=f"open this page as {HOST} or localhost, and not from another site\n")

    async def get(self, request: web.Request) -> web.Response:
        self._screen(request)
        if request.path in _FILES:
            text, kind = _FILES[request.path]
            return _response(200, text(), kind)
        shown = request.cookies.get(self.cookie, "").encode(errors="replace")
        has_signed_in = hmac.compare_digest(shown, self.pass_key.encode())
        if not (has_signed_in or self.access.admits(request.headers.get("Authorization", ""))):
            return _response(401, pages.page("sign_in", project="", is_wrong=False))
        return _response(*await asyncio.to_thread(self.site.answer, request.path, request.query))

    async def sign_in(self, request: web.Request) -> web.Response:
        self._screen(request)
        try:
            token = str((await request.post()).get("token", ""))
        except (ValueError, LookupError):
            token = ""
        if not self.access.admits(f"Bearer {token}"):
            return _response(401, pages.page("sign_in", project="", is_wrong=True))
        response = _response(303, "")
        response.headers["Location"] = str(request.rel_url) if request.path in self.site.pages else "/"
        response.set_cookie(self.cookie, self.pass_key, httponly=True, samesite="Strict")
        return response


def _response(status: int, text: str, kind: str = "text/html") -> web.Response:
    body = text.encode(errors="replace")
    return web.Response(status=status, body=body, content_type=kind, charset="utf-8", headers=_HEADERS)


def serve(root: str, port: int) -> None:
    with exiting_on_signals(), ExitStack() as cleanup:
        listener = cleanup.enter_context(listen(HOST, port))
        port = listener.getsockname()[1]
        token = issue_token(HOST, port, cleanup)
        print(f"serving at http://{HOST}:{port} with {token.whereabouts}", file=sys.stderr, flush=True)
        if sys.stderr.isatty() and token.file:  # never into a log. A browser keeps what follows # to itself.
            print(f"open http://{HOST}:{port}/#token={token.text}", file=sys.stderr, flush=True)
        application = PageServer(root, token.text, port).application()
        web.run_app(application, sock=listener, shutdown_timeout=0.2, print=None, access_log=None, handle_signals=False)
