"""Runs the command in its arguments, and prints its wall time in milliseconds and its peak memory in bytes.

This is a small process of its own, as Linux counts the memory of the process that starts a command towards its peak.
"""

import os
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
    print((time.perf_counter() - start) * 1000, usage.ru_maxrss * 1024)
    sys.exit(os.waitstatus_to_exitcode(status))
