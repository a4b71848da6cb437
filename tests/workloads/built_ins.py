"""Spends about the same time in each of several built-ins. Usage: built_ins.py SECONDS"""

import json
import pickle
import re
import sys
import time
import zlib

TEXT = " ".join("word%d" % (number * 7919 % 1000) for number in range(4000))
BYTES = TEXT.encode()
WORDS = TEXT.split()
ROWS = [{"id": number, "name": word, "price": number / 7.0} for number, word in enumerate(WORDS[:500])]
JSON = json.dumps(ROWS)
PICKLE = pickle.dumps(ROWS)
PATTERN = re.compile(r"\w+7\b")

JOBS = [
    lambda: PATTERN.findall(TEXT),
    lambda: json.dumps(ROWS),
    lambda: json.loads(JSON),
    lambda: pickle.dumps(ROWS),
    lambda: pickle.loads(PICKLE),
    lambda: zlib.compress(BYTES),
    lambda: sorted(WORDS),
    lambda: TEXT.split(),  # noqa: PLW0108
    lambda: TEXT.count("word1"),
    lambda: ",".join(WORDS),
    lambda: "absent" in WORDS,
]


def repeat(job, seconds):
    end = time.time() + seconds
    while time.time() < end:
        job()


for each in JOBS:
    repeat(each, float(sys.argv[1]) / len(JOBS))
