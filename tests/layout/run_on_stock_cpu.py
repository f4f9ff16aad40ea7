"""Runs pickled cases, and pickles their results or errors. A process of its own can have oneDNN off."""

import pickle
import sys
from pathlib import Path

import tensorflow as tf

from tests.layout.graphs import Case


def attempt(case: Case) -> object:
    try:
        return case.run()
    except tf.errors.OpError as error:
        return error.message


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_bytes(pickle.dumps([attempt(case) for case in pickle.loads(path.read_bytes())]))
