"""What `graft verify` gives to `python -c`. It receives the other modules on descriptor 3, and starts the worker."""

import sys

# A file in the working directory must not stand in for a library.
sys.path[:] = [folder for folder in sys.path if folder]


def start() -> None:
    import importlib.util
    import json
    import socket
    import types
    from typing import Any

    channel: Any = socket.socket(fileno=3).makefile("rwb")
    request = json.loads(channel.readline())
    sources = [channel.read(size) for size in request["sizes"]]
    if sys.version_info < (3, 10) or importlib.util.find_spec("tensorflow") is None:  # noqa: UP036
        sys.exit("it has no TensorFlow" if sys.version_info >= (3, 10) else "it is older than Python 3.10")
    package = sys.modules["authoring.verify.python"] = types.ModuleType("authoring.verify.python")
    for name, source in zip(request["modules"], sources, strict=True):
        module = sys.modules[f"{package.__name__}.{name}"] = types.ModuleType(f"{package.__name__}.{name}")
        setattr(package, name, module)
        exec(compile(source, f"{name}.py", "exec"), module.__dict__)
    package.worker.main(channel)


start()
