"""Makes ui.png, the page of a run of a small shop's pipeline: `python docs/ui_screenshot.py`. It needs Chromium."""

import os
import random
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

PYPLYNE = str(Path(sys.executable).with_name("pyplyne"))
PROGRAM = """\
param day: date

orders = read_csv(f"data/orders-{day}.csv")
  |> check(amount > 0, "amounts are positive", warn=True)
customers = read_csv("data/customers.csv") |> check(unique(customer))

# What each region has bought
totals = orders
  |> join(customers, on="customer")
  |> group_by(region)
  |> summarize(revenue = sum(amount), orders = count())
totals |> write_parquet(f"out/totals-{day}.parquet")

largest = orders |> arrange(desc(amount)) |> head(10) |> write_csv(f"out/largest-{day}.csv")
"""


def make_shop(folder: Path) -> None:
    (folder / "data").mkdir(parents=True)
    (folder / "sales.ply").write_text(PROGRAM)
    regions, draw = ["north", "south", "east", "west"], random.Random(1)
    customers = "".join(f"{number},{draw.choice(regions)}\n" for number in range(200))
    (folder / "data/customers.csv").write_text(f"customer,region\n{customers}")
    for day in range(1, 9):
        orders = "".join(f"{draw.randrange(200)},{draw.randrange(1, 900)}\n" for _ in range(draw.randrange(900, 2000)))
        (folder / f"data/orders-2024-05-0{day}.csv").write_text(f"customer,amount\n{orders}7,-20\n")
    days = "day=2024-05-01..2024-05-08"
    subprocess.run([PYPLYNE, "backfill", "sales.ply", "--over", days, "--quiet"], cwd=folder, check=True)


@contextmanager
def serving(folder: Path) -> Iterator[tuple[str, str]]:
    """Gives the address and the token."""
    environment = os.environ | {"PYPLYNE_TOKEN": (token := secrets.token_hex())}
    command = [PYPLYNE, "ui", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server.stderr.readline().split()[2], token
        finally:
            server.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        make_shop(shop := Path(scratch, "shop"))
        with serving(shop) as (address, token):
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            size, headers = {"width": 1100, "height": 720}, {"Authorization": f"Bearer {token}"}
            page = browser.new_page(viewport=size, extra_http_headers=headers)
            page.goto(f"{address}/run?pipeline=sales.ply&id=8", wait_until="networkidle")
            page.screenshot(path=Path(__file__).with_name("ui.png"))
