"""Loads the graph-optimizer plugin into TensorFlow."""

import _thread
import ctypes
import os
from typing import Any

from . import _c_api
from ._settings import Settings
from .errors import Error

_lock = _thread.allocate_lock()
_use: Any = None  # graft_plugin_use, once the plugin is loaded.


def _refuse_rivals(site_packages: str) -> None:
    """TensorFlow ends the process if two plugins optimize for one type of device."""
    folder = os.path.join(site_packages, "tensorflow-plugins")
    for name in os.listdir(folder) if os.path.isdir(folder) else []:
        path = os.path.join(folder, name)
        try:
            library = ctypes.CDLL(path, os.RTLD_NOLOAD)
        except OSError:
            continue
        if hasattr(library, "TF_InitGraph"):
            raise Error(f"TensorFlow has a graph optimizer plugin already, {path}; use optimize_function instead")


def _load() -> Any:
    import tensorflow as tf

    # load_pluggable_device_library would also reset the user's choice of visible devices and of memory growth.
    from tensorflow.python.client.pywrap_tf_session import TF_LoadPluggableDeviceLibrary

    _refuse_rivals(os.path.dirname(os.path.dirname(tf.__file__)))
    plugin = os.path.join(_c_api.LIBRARIES, "libgraft_plugin.so")
    TF_LoadPluggableDeviceLibrary(plugin)
    if tf.test.is_built_with_gpu_support():
        TF_LoadPluggableDeviceLibrary(os.path.join(_c_api.LIBRARIES, "libgraft_plugin_gpu.so"))
    use = ctypes.CDLL(plugin).graft_plugin_use
    use.argtypes = [ctypes.c_void_p, ctypes.c_int]
    return use


def install(settings: Settings, verbose: bool) -> None:
    global _use
    if any(item.strip().startswith(b"rebatch:") for item in settings.passes.split(b",")):
        raise Error("rebatch cannot run in the plugin, which sees a graph more than once; use optimize_dataset")
    # Faulty rules must raise before anything is loaded, as a plugin cannot be taken out again.
    optimizer = _c_api.new_optimizer(*settings)
    with _lock:
        _use = _use or _load()
        if not _use(optimizer, bool(verbose)):
            raise MemoryError


def uninstall() -> None:
    with _lock:
        if _use is not None and not _use(None, False):
            raise MemoryError
