"""`python -m pyebpf` is the command itself."""

import os
import signal
import sys

from pyebpf import Error, find_binary

if __name__ == "__main__":
    # Python ignores these, and that would outlast exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(find_binary(), ["pyebpf", *sys.argv[1:]])
    except (Error, OSError) as error:
        sys.exit(f"pyebpf: {error}")
