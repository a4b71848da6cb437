"""Lines of real libraries whose work their pools do. Prints each function's CPU time."""

import json
import os
import sys
import threading
import time

for variable in ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "2"

import numpy as np  # noqa: E402
import polars as pl  # noqa: E402

random = np.random.default_rng(1)
matrix = random.random((900, 900))
table = pl.DataFrame({"key": random.integers(0, 10**6, 1_000_000)}).with_columns(text=pl.col("key").cast(str))


def repeat(step):
    end = time.process_time() + 1.2
    while time.process_time() < end:
        step()


def with_polars():
    repeat(lambda: table.sort("text"))


def with_numpy():
    repeat(lambda: matrix @ matrix)


def in_turn():
    import torch
    from sklearn.cluster import KMeans
    from sklearn.ensemble import RandomForestClassifier

    points, tensor = random.random((20000, 20)), torch.rand(900, 900)
    classes = points[:, 0] + points[:, 1] > 1

    def with_openmp():
        repeat(lambda: KMeans(30, n_init=1, max_iter=30, init="random", random_state=1).fit(points))

    def with_joblib():
        repeat(lambda: RandomForestClassifier(12, n_jobs=2, random_state=1).fit(points, classes))

    def with_torch():
        repeat(lambda: tensor @ tensor)

    def with_python():
        repeat(lambda: sum(range(10000)))

    spent = {}
    for function in (with_polars, with_numpy, with_python, with_openmp, with_joblib, with_torch):
        began = time.process_time()
        function()
        spent[function.__name__] = time.process_time() - began
    print(json.dumps(spent))


def at_once():
    other = threading.Thread(target=lambda: [with_polars() for _ in range(2)])
    other.start()
    while other.is_alive():
        with_numpy()


globals()[sys.argv[1]]()
