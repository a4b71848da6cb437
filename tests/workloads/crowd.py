"""More functions than the summary and the profile's tables hold, and then one that outweighs each."""

import time

SOURCE = """
def %s(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
"""


def run(name, seconds):
    scope = {"time": time}
    exec(compile(SOURCE % name, __file__, "exec"), scope)
    scope[name](seconds)


for number in range(10000):
    run("one_%d" % number, 0.00025)
run("latecomer", 1.2)
