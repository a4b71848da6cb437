"""How often `why` names a planted cause, how often it accuses a healthy service, and what it costs.

incidents.py [-d SECONDS] [--runs COUNT] [--keep DIR] [quiet|neighbour|healthy|cost|NAME...]
"""

import argparse
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from meter import PYEBPF, await_file, require_tool, running, table
from support.database import postgres_running
from support.incidents import HEALTHY, INCIDENTS, ORDERS, SHOP_PROCESSES, Scene, ask_why, is_solved, staged

ROUNDS = 9


def attempts(name, scene, postgres, args, runs=1, neighbours=0):
    directory = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=args.keep))
    with staged(scene, directory, postgres, neighbours) as service:
        for _ in range(runs):
            yield ask_why(service.pid, directory, *(("-d", args.d) if args.d else ()))


def solve(names, postgres, args, neighbours):
    solved = 0
    for name in names:
        (findings,) = attempts(name, INCIDENTS[name], postgres, args, neighbours=neighbours)
        solved += is_solved(name, findings)
        print("solved" if is_solved(name, findings) else "MISSED", name, flush=True)
        for finding in findings:
            print(f"    {finding['kind']}: {finding['text']}")
    print(f"{solved} of {len(names)} solved, beside {neighbours} busy neighbours\n")


def acquit(names, postgres, args):
    for name in names:
        runs = [*attempts(name, HEALTHY[name], postgres, args, args.runs)]
        print(f"{name}: findings in {sum(map(bool, runs))} of {len(runs)} runs", flush=True)
        for finding in (finding for findings in runs for finding in findings):
            print(f"    {finding['kind']}: {finding['text']}")


def rate(url):
    out = subprocess.check_output([require_tool("wrk"), "-t1", "-c8", "-d1s", url], text=True)
    return float(re.search(r"Requests/sec:\s+(\S+)", out)[1])


def cost(command, path, postgres, args):
    directory = Path(tempfile.mkdtemp(dir=args.keep))
    capture, rates, waits = directory / "capture", [], []
    with staged(Scene(None, command, f"0 0 {path}"), directory, postgres) as service:
        url = f"http://127.0.0.1:{service.port}{path}"
        for _ in range(ROUNDS):
            before = rate(url)
            with running(PYEBPF, "why", "-p", service.pid, "-o", capture, stdout=subprocess.PIPE) as why:
                await_file(capture, why)
                began = time.monotonic()
                during = statistics.mean(rate(url) for _ in range(9))
                why.stdout.readline()
                waits.append(time.monotonic() - began - 10)
                why.wait()
            capture.unlink()
            rates.append((statistics.mean((before, rate(url))), during))
    ratios = statistics.quantiles((during / none for none, during in rates), n=4)
    usual = round(statistics.median(none for none, _ in rates))
    return [path, usual, " / ".join(f"{ratio:.3f}" for ratio in ratios), f"{max(waits):.2f}"]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("-d")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--keep")
    parser.add_argument("parts", nargs="*", default=["quiet", "neighbour", "healthy", "cost"])
    args = parser.parse_args()
    with postgres_running() as postgres, tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        args.keep = args.keep or scratch
        named = [name for name in args.parts if name in INCIDENTS]
        if "quiet" in args.parts or (named and "neighbour" not in args.parts):
            solve(named or INCIDENTS, postgres, args, 0)
        if "neighbour" in args.parts:
            solve(named or INCIDENTS, postgres, args, 1)
        acquit([name for name in HEALTHY if {name, "healthy"} & set(args.parts)], postgres, args)
        if "cost" in args.parts:
            rows = [cost(*each, postgres, args) for each in ((SHOP_PROCESSES, "/item"), (ORDERS, "/order"))]
            table(["Path", "Requests a second", "× none: quartiles", "Longest wait for the answer, s"], rows)


if __name__ == "__main__":
    main()
