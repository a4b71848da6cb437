"""batch.py KIND WORKERS: a pool of processes that works for ever."""

import concurrent.futures
import pathlib
import subprocess
import sys


def score(size):
    return sum(number * number % 7 for number in range(size))  # planted: straggler


def first(rows):
    return rows[0]


def main(kind, workers):
    rows = [{"id": number, "name": str(number)} for number in range(50_000)]
    with concurrent.futures.ProcessPoolExecutor(int(workers)) as pool:
        list(pool.map(score, [1] * 4))
        pathlib.Path("ready").touch()
        while True:
            if kind == "pickling":
                list(pool.map(first, [rows] * 20))  # planted: pickling
            elif kind == "imports":
                subprocess.run([sys.executable, __file__, "convert"], check=True)
            else:
                list(pool.map(score, [10**9, 10, 10, 10] if kind == "straggler" else [300_000] * 100))


if sys.argv[1] == "convert":
    import pandas  # planted: imports

    pandas.Timestamp(0)
elif __name__ == "__main__":
    main(*sys.argv[1:])
