import os
import sys

os.environ["GRAFT_PYTHON"] = sys.executable
