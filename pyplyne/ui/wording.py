"""Numbers and times as the pages show them."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime

from pyplyne.diagnostics import counted

SPARK_WIDTH, SPARK_HEIGHT = 90, 18


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"
    minutes, rest = divmod(round(seconds), 60)
    if not minutes:
        return f"{seconds:.1f} s"
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def moment(when: float | datetime, *, with_zone: bool = False) -> str:
    local = when if isinstance(when, datetime) else datetime.fromtimestamp(when, UTC).astimezone()
    return f"{local:%Y-%m-%d %H:%M:%S}" + f" {local:%Z}" * with_zone


def from_now(when: float | datetime) -> str:
    seconds = (when.timestamp() if isinstance(when, datetime) else when) - time.time()
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if abs(seconds) >= length:
            amount = counted(int(abs(seconds) // length), unit)
            return f"in {amount}" if seconds > 0 else f"{amount} ago"
    return "within a minute" if seconds > 1 else "just now"


def spark_points(values: Sequence[float]) -> str:
    step, scale = SPARK_WIDTH / (len(values) - 1), (SPARK_HEIGHT - 2) / max(*values, 0.001)
    return " ".join(f"{n * step:.0f},{SPARK_HEIGHT - 1 - value * scale:.0f}" for n, value in enumerate(values))
