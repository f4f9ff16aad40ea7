"""Prints the milliseconds of one call, from bytes to bytes. Usage: call_library.py PACKAGE_FOLDER python|c_api GRAPH"""

import importlib
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    graft, api = importlib.import_module("graft"), importlib.import_module("graft._c_api")
    graph = Path(sys.argv[3]).read_bytes()
    # As the plugin calls it, with the nodes that TensorFlow would want preserved.
    roots = api._Roots(preserve=api._list(Path(sys.argv[3]).with_suffix(".fetch").read_bytes().split(b",")))
    optimizer = api.new_optimizer([], b"default", False, [], [])
    start = time.perf_counter()
    if sys.argv[2] == "python":
        graft.optimize(graph)
    else:
        result = api._call(api._optimize, optimizer, graph, len(graph), roots)
        api._result_copy(result, bytes(api._result_size(result)))
        api._result_free(result)
    print((time.perf_counter() - start) * 1000)
