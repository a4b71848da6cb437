"""A decorator of the user's, and classes of the user's that only inherit. Prints each caller's CPU time."""

import difflib
import json
import time

TEXT = "the quick brown fox " * 40
spent = {}


def timed(function):
    def wrapper(*args, **kwargs):
        began = time.process_time()
        result = function(*args, **kwargs)
        spent[name] = spent.get(name, 0) + time.process_time() - began
        return result

    return wrapper


close_matches = timed(difflib.get_close_matches)


def search():
    close_matches("quack", TEXT.split() * 4)


class Coarse(difflib.SequenceMatcher):
    pass


class Fine(difflib.SequenceMatcher):
    pass


while time.process_time() < 1.2:
    name = "search"
    search()
    for matcher in (Coarse(None, TEXT[:100], TEXT[3:103]), Fine(None, TEXT[:190], TEXT[3:193])):
        start = time.process_time()
        matcher.get_matching_blocks()
        name = type(matcher).__name__
        spent[name] = spent.get(name, 0) + time.process_time() - start
print(json.dumps(spent))
