"""The environment as a whole, for a call that may read any variable of it."""

import os

from pyplyne.cache.digests import digest

# A shell or a terminal changes these by itself from one run to the next.
_OF_THE_SESSION = frozenset({
    *("_", "PWD", "OLDPWD", "SHLVL", "COLUMNS", "LINES", "WINDOWID", "GPG_TTY", "STY", "WINDOW", "TMUX", "TMUX_PANE"),
    *("SSH_AUTH_SOCK", "SSH_AGENT_PID", "SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY", "XDG_SESSION_ID"),
    *("TERM_SESSION_ID", "ITERM_SESSION_ID", "WT_SESSION", "GNOME_TERMINAL_SCREEN", "GNOME_TERMINAL_SERVICE"),
})  # fmt: skip
_OF_POLARS = frozenset({"_RJEM_MALLOC_CONF"})  # importing it sets this, and only some runs do
_LEFT_OUT = _OF_THE_SESSION | _OF_POLARS


def environment_digest() -> str:
    return digest(sorted(each for each in os.environ.items() if each[0] not in _LEFT_OUT))
