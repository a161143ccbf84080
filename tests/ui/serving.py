"""The real server, in a thread of the test's process."""

import asyncio
import socket
import threading
from contextlib import contextmanager

from aiohttp import web

from pyplyne.ui.server import HOST, PageServer

TOKEN = "made-up-for-tests"


@contextmanager
def serving(folder):
    listener, loop = socket.create_server((HOST, 0)), asyncio.new_event_loop()
    port = listener.getsockname()[1]
    runner = web.AppRunner(PageServer(str(folder), TOKEN, port).application(), shutdown_timeout=0.1)

    async def start():
        await runner.setup()
        await web.SockSite(runner, listener).start()

    (thread := threading.Thread(target=loop.run_forever)).start()
    try:
        asyncio.run_coroutine_threadsafe(start(), loop).result()
        yield f"http://{HOST}:{port}"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
