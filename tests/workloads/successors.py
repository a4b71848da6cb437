"""A function lives long enough to look steady, dies, and leaves its address to one of the same shape.

Each heir calls a leaf of its own number, so a stack shows whether a name is the right one. It begins once a
line has come, and in the end prints how many heirs took their forerunner's address.
"""

import gc
import select
import sys
import time

LIFE, LATER_LIVES = 1.2, float(sys.argv[1])


def descend(levels, then, argument):
    return descend(levels - 1, then, argument) if levels else then(argument)


def spin(seconds):
    end = time.time() + seconds
    while time.time() < end:
        pass


addresses = []
leaves = {"spin": spin}
for number in range(10, 15):
    exec("def leaf_{}(seconds): spin(seconds)".format(number), leaves)
template = compile("def heir(call, seconds): return call(seconds)", "heirs", "exec").co_consts[0]


def live(number, seconds):
    name = "heir_{}".format(number)
    names = {"co_name": name, "co_qualname": name} if sys.version_info >= (3, 11) else {"co_name": name}
    codes = [template.replace(**names)]
    while addresses and id(codes[-1]) != addresses[-1] and len(codes) < 1000:
        codes.append(template.replace(**names))
    heir = type(live)(codes[-1], {})
    heir(lambda seconds: descend(30, leaves["leaf_{}".format(number)], seconds), seconds)
    addresses.append(id(codes[-1]))


gc.disable()
print(flush=True)
select.select([sys.stdin], [], [])
for number in range(10, 15):
    live(number, LIFE if number == 10 else LATER_LIVES)
print(sum(a == b for a, b in zip(addresses, addresses[1:])), flush=True)
sys.stdin.read()
