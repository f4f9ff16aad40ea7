"""What the C API, the Python package, the plugin and the packaged command add to the core's time."""

import functools
import importlib
import subprocess
import sys
import timeit
import venv
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from tensorflow.core.protobuf.device_properties_pb2 import NamedDevice
from tensorflow.core.protobuf.rewriter_config_pb2 import RewriterConfig
from tensorflow.python.grappler import tf_optimizer
from tensorflow.python.grappler.cluster import Cluster

from bench.harness import applications
from bench.harness.graft import build
from bench.harness.model import Model
from bench.harness.setup import Setup
from bench.harness.table import Table, at_most
from tools.workspace import ROOT

RULES = ROOT / "examples/rules/fuse_gelu.rules"


def install(folder: Path) -> None:
    (wheel,) = build("//packages:packages").with_name("dist").glob("*.whl")
    venv.create(folder, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", str(folder / "bin/python"), "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--quiet", "--no-index", wheel], check=True)


def numbers(*command: object) -> list[float]:
    return [float(word) for word in subprocess.check_output(list(map(str, command)), text=True).split()]


def probe(folder: Path, *arguments: object) -> list[float]:
    return numbers(folder / "bin/python", "-I", Path(__file__).with_name("probes.py"), *arguments)


def best_ms(call: Callable[[], object], runs: int) -> float:
    return min(timeit.repeat(call, number=1, repeat=runs)) * 1000


def small_model(folder: Path) -> Model:
    model = Model(folder / "mlp_frozen")
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 8])
        for layer in range(3):
            x = tf.nn.gelu(tf.matmul(x, tf.identity(tf.constant(layer + 0.5, shape=[8, 8]))) + layer)
    model.graph.write_bytes(graph.as_graph_def().SerializeToString())
    model.fetch_list.write_text(x.op.name)
    return model


def plugin_ms(graft: Any, model: Model, runs: int) -> list[float]:
    """One round of Grappler with only its cheapest pass: without the plugin, and with it."""
    meta_graph = tf.compat.v1.MetaGraphDef()
    meta_graph.graph_def.ParseFromString(model.graph.read_bytes())
    meta_graph.collection_def["train_op"].node_list.value.extend(model.fetch)
    for node in meta_graph.graph_def.node:
        node.device = "/device:CPU:0"
    cpu = Cluster(devices=[NamedDevice(name="/device:CPU:0", properties={"type": "CPU"})])
    graft.install_plugin()
    times = []
    for toggle in (RewriterConfig.OFF, RewriterConfig.ON):
        config = tf.compat.v1.ConfigProto()
        options = RewriterConfig(
            optimizers=["debug_stripper"], meta_optimizer_iterations="ONE", use_plugin_optimizers=toggle
        )
        config.graph_options.rewrite_options.CopyFrom(options)
        times.append(
            best_ms(functools.partial(tf_optimizer.OptimizeGraph, config, meta_graph, verbose=False, cluster=cpu), runs)
        )
    graft.uninstall_plugin()
    return times


def calls(setup: Setup, graft: Any, folder: Path, models: list[Model]) -> Table:
    table = Table("One call with default settings, from bytes to bytes")
    for model in models:
        size = model.graph.stat().st_size
        count = min(2000, 3 + 30_000_000 // size)
        # In turns, since the machine's speed drifts.
        turns = [
            numbers(build("//bench/bindings:time_calls"), model.graph, count)
            + probe(folder, "best_call", model.graph, count)
            + probe(folder, "best_call", model.graph, count, RULES)
            for _ in range(setup.runs)
        ]
        core, c_api, python, with_rules = map(min, zip(*turns, strict=True))
        idle, plugged = plugin_ms(graft, model, setup.runs)
        table.add(
            {
                "graph": model.name,
                "MB": size / 1e6,
                "core, ms": core,
                "C API, ms": c_api,
                "Python, ms": python,
                "Python against the core (≤ 1.1x)": at_most(python / core, 1.1, "x"),
                "Python with a rule file, ms": with_rules,
                "an idle round of Grappler, ms": idle,
                "the same with the plugin, ms": plugged,
            }
        )
    return table


def start_up(setup: Setup, folder: Path, site: Path, model: Model) -> Table:
    def command_ms(program: Path) -> float:
        return best_ms(lambda: subprocess.run([program, "--version"], stdout=subprocess.DEVNULL, check=True), 50)

    imported, called = map(min, zip(*(probe(folder, "first_use", model.graph) for _ in range(setup.runs)), strict=True))
    table = Table("Start-up and memory of the packages")
    table.add(
        {
            "import graft, ms (≤ 50)": at_most(imported, 50),
            "first call, ms": called,
            "growth over 1,000 calls, kB (≤ 64)": at_most(probe(folder, "growth", model.graph, RULES)[0] / 1e3, 64),
            "the archive's command, ms": command_ms(site / "graft/native/bin/graft"),
            "the wheel's command, ms": command_ms(folder / "bin/graft"),
        }
    )
    return table


def objects(setup: Setup, graft: Any) -> Table:
    def pipeline(stages: int) -> tf.data.Dataset:
        dataset = tf.data.Dataset.range(100)
        for _ in range(stages):
            dataset = dataset.map(lambda x: x + 1, num_parallel_calls=2)
        return dataset.batch(8)

    def traced(model: keras.Model) -> Any:
        return tf.function(lambda x: model(x)).get_concrete_function(tf.TensorSpec(model.input_shape))

    dense = keras.Sequential([keras.Input([8]), keras.layers.Dense(8, "relu"), keras.layers.Dense(2)])
    large = getattr(keras.applications, setup.applications[0])(weights=None)
    table = Table("TensorFlow's objects, whose time is mostly TensorFlow's exporting and importing")
    for name, make, optimize in [
        ("dataset of 2 maps", functools.partial(pipeline, 2), graft.optimize_dataset),
        ("dataset of 100 maps", functools.partial(pipeline, 100), graft.optimize_dataset),
        ("function of 2 layers", functools.partial(traced, dense), graft.optimize_function),
        (f"function of {setup.applications[0]}", functools.partial(traced, large), graft.optimize_function),
    ]:
        optimizing = best_ms(functools.partial(optimize, make()), setup.runs)
        table.add({"object": name, "TensorFlow makes it, ms": best_ms(make, setup.runs), "optimizing, ms": optimizing})
    return table


def run(setup: Setup) -> Iterator[Table]:
    folder = setup.scratch / "venv"
    install(folder)
    (site,) = folder.glob("lib/python*/site-packages")
    sys.path.insert(0, str(site))
    graft = importlib.import_module("graft")
    small = small_model(setup.scratch)
    yield calls(setup, graft, folder, [small, *applications.graphs(setup.applications[:2], "frozen", "train")])
    yield start_up(setup, folder, site, small)
    yield objects(setup, graft)
