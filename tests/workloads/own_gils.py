"""Two interpreters with a GIL each. In each, two threads contend in a function that is named for it."""

import threading
from concurrent import interpreters

SOURCE = """
import threading, time
def NAME():
    end = time.monotonic() + 1
    while time.monotonic() < end: pass
other = threading.Thread(target=NAME)
other.start()
NAME()
other.join()
"""

other = interpreters.create()
thread = threading.Thread(target=other.exec, args=(SOURCE.replace("NAME", "in_second"),))
thread.start()
exec(SOURCE.replace("NAME", "in_first"), {})
thread.join()
other.close()
