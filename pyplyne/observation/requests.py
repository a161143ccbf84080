"""What an observed process can ask of its supervisor.

A request is an `ioctl` on a descriptor that can't be open. It needs no connection, so any process under the filter can
make one, and it arrives in order with that thread's other calls.
"""

import sys

if sys.platform == "linux":
    from fcntl import ioctl

SUPERVISOR = 0x7FFF_FF01

HELLO = 0x706C_0100  # answered with its process id
BEGIN = HELLO + 1  # a log of this process and its descendants
END = HELLO + 2  # write that log to the descriptor that both were given
PAUSE = HELLO + 3  # leave out this thread
RESUME = HELLO + 4
SKIP = HELLO + 5  # leave out this thread's next open, and the listing of what that opens
DETACH = HELLO + 6  # leave this process out of its parent's logs


def ask(request: int, argument: int = 0) -> int:
    """Raises OSError if there is no supervisor."""
    return ioctl(SUPERVISOR, request, argument)
