"""Compares the functions of two SavedModels' object graphs: those that `tf.saved_model.load` gives as attributes."""

import collections
import functools
import types
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.saved_model import load
from tensorflow.python.util import nest

from authoring.verify.python import model_inputs, model_runs, running, spelling, values
from authoring.verify.python.model_inputs import Feed, Input
from authoring.verify.python.model_runs import Finding, differing, unchecked

# Loading and unloading call these.
_LIFECYCLE = ("_create_resource", "_initialize", "_destroy_resource")


def _paths(meta: Any) -> dict[int, tuple[str, ...]]:
    """The shortest way from the root to each object."""
    nodes = meta.object_graph_def.nodes
    paths: dict[int, tuple[str, ...]] = {0: ()} if nodes else {}
    pending = collections.deque(paths)
    while pending:
        parent = pending.popleft()
        for child in nodes[parent].children:
            if child.node_id not in paths and child.local_name not in _LIFECYCLE:
                paths[child.node_id] = (*paths[parent], child.local_name)
                pending.append(child.node_id)
    return paths


def traces(meta: Any) -> dict[str, list[str]]:
    """By attribute, the names of its concrete functions. Signatures are left out, as the graph itself runs them."""
    found = {}
    nodes = meta.object_graph_def.nodes
    for parent, path in _paths(meta).items():
        for child in nodes[parent].children if path != ("signatures",) else ():
            node = nodes[child.node_id]
            names = [*node.function.concrete_functions, node.bare_concrete_function.concrete_function_name]
            if any(names) and child.local_name not in _LIFECYCLE:
                found[".".join((*path, child.local_name))] = list(filter(None, names))
    return found


def argument_names(meta: Any) -> set[str]:
    saved = {name for names in traces(meta).values() for name in names}
    functions = [function for function in meta.graph_def.library.function if function.signature.name in saved]
    labels = [each.attr.get("_user_specified_name") for f in functions for each in f.arg_attr.values()]
    return {label.s.decode() for label in labels if label} | {a.name for f in functions for a in f.signature.input_arg}


def _that_run(meta: Any, is_wanted: Any) -> set[str]:
    """The functions that have a wanted op, or call one."""
    library = meta.graph_def.library
    calls = [tf.compat.v1.NodeDef(name=each.signature.name, op=each.signature.name) for each in library.function]
    return running.nodes_that_run(types.SimpleNamespace(node=calls, library=library), is_wanted)


def _tensors(structure: Any) -> dict[str, Any]:
    leaves = nest.flatten_with_joined_string_paths(structure, ".", expand_composites=True)
    return {path: leaf for path, leaf in leaves if isinstance(leaf, tf.Tensor | tf.TensorSpec)}


class _Objects:
    """As `tf.saved_model.load` gives, but from a graph in memory, which has its seeds and its custom ops' functions."""

    def __init__(self, meta: Any, folder: str) -> None:
        self._meta = meta
        model = saved_model_pb2.SavedModel(meta_graphs=[meta])
        objects = model.meta_graphs[0].object_graph_def
        options = tf.saved_model.LoadOptions(allow_partial_checkpoint=any(n.slot_variables for n in objects.nodes))
        for node in objects.nodes:  # Only the release of Keras that saved an optimizer can make its slots.
            node.ClearField("slot_variables")
        self._loader = load.Loader(objects, model, folder, tf.train.CheckpointOptions(), options, None)

    def function(self, name: str) -> Any:
        return self._loader._concrete_functions[name]

    def arguments(self, name: str) -> list[Any]:
        function = self.function(name)
        return list(function.inputs[: len(function.inputs) - len(function.captured_inputs)])

    def variables(self) -> dict[str, Any]:
        nodes = self._meta.object_graph_def.nodes
        found = {
            ".".join(p): self._loader.get(i) for i, p in _paths(self._meta).items() if nodes[i].HasField("variable")
        }
        return {path: variable.numpy() for path, variable in found.items() if values.can_draw(variable.dtype)}

    def call(self, name: str, labels: list[str], outputs: dict[str, str | None], feed: Feed) -> dict[str, Any]:
        function, tensors = self.function(name), []
        for label, argument in zip(labels, self.arguments(name), strict=True):
            argument.shape.assert_is_compatible_with(np.shape(feed[label]))
            tensors.append(tf.constant(feed[label], argument.dtype))
        results = _tensors(function._call_flat(tensors, function.captured_inputs))
        return {label: None if path is None else results[path].numpy() for label, path in outputs.items()}


def _counterpart(metas: list[Any], name: str, siblings: list[str], candidates: list[str]) -> str | None:
    """The second model's trace for the same arguments."""
    if len(siblings) == len(candidates) == 1:
        return candidates[0]
    first, second = (meta.object_graph_def.concrete_functions for meta in metas)
    wanted = first[name].canonicalized_input_signature
    same = [other for other in candidates if second[other].canonicalized_input_signature == wanted]
    return name if name in same else next(iter(same), None)


def _inputs(objects: _Objects, name: str, given: dict[str, Any]) -> dict[str, Input]:
    specs = tf.nest.flatten(objects.function(name).structured_input_signature)
    has_composites = any(isinstance(spec, tf.SparseTensorSpec | tf.RaggedTensorSpec) for spec in specs)
    inputs = {}
    for argument in objects.arguments(name):
        spelled = argument.op.node_def.attr.get("_user_specified_name")
        label = spelled.s.decode() if spelled and spelled.s.decode() not in inputs else argument.op.name
        # Functions that have nothing to do with each other often name their arguments alike.
        value = given.get(label)
        fits = value is not None and argument.shape.is_compatible_with(value.shape)
        fits = fits and np.can_cast(np.asarray(value).dtype, argument.dtype.as_numpy_dtype, "same_kind")
        inputs[label] = Input(
            argument.dtype,
            argument.shape,
            given=value if fits else None,
            parser=model_inputs.parser_of(argument),
            is_component=has_composites,
        )
    return inputs


def compare(
    metas: list[Any], folders: list[str], given: dict[str, Any], runner: model_runs.Runner
) -> Iterator[Finding]:
    first, second = map(traces, metas)
    pairs: dict[tuple[str, str], str] = {}
    for path, names in first.items():
        for index, name in enumerate(names):
            what = f"function {path}" + f", trace {index + 1}" * (len(names) > 1)
            if other := _counterpart(metas, name, names, second.get(path, [])):
                pairs.setdefault((name, other), what)
            else:
                yield differing(what, f"{runner.names[1]} lacks it")
    if not pairs:
        return
    sides = []
    for side, meta in enumerate(metas):
        try:
            sides.append(_Objects(meta, folders[side]))
        except Exception as failure:
            reason = f"TensorFlow cannot load those of {runner.names[side]}: {spelling.error(failure)}"
            yield (differing if side else unchecked)("the saved functions", reason)
            return
    spare = functools.cache(lambda: _Objects(metas[0], folders[0]))
    stateful = _that_run(metas[0], model_runs.changes_state)
    external = _that_run(metas[0], lambda op: running.NOT_RUN.search(op) and "Print" not in op)
    bounds = model_inputs.index_bounds(metas[0].graph_def)
    for names_in_both, what in sorted(pairs.items(), key=lambda item: item[0][0] in stateful):
        name = names_in_both[0]
        results = [_tensors(s.function(n).structured_outputs) for s, n in zip(sides, names_in_both, strict=True)]
        dtypes = [[each.dtype for each in s.arguments(n)] for s, n in zip(sides, names_in_both, strict=True)]
        if dtypes[0] != dtypes[1] or results[0].keys() - results[1].keys():
            yield differing(what, "its inputs or outputs differ")
            continue
        if name in external:
            yield unchecked(what, "it uses files, queues, the clock or Python, so it is not run")
            continue
        outputs: dict[str, str | None] = {}
        for path, result in results[0].items():
            label = f"{what}: {path}" if path else what
            if result.dtype.is_numpy_compatible:
                outputs[label] = path
            else:
                yield unchecked(label, f"a {result.dtype.name} cannot be compared")
        if not results[0]:
            outputs[what] = None
        inputs = _inputs(sides[0], name, given)
        runs: list[model_runs.Run] = [
            functools.partial(s.call, n, list(inputs), outputs) for s, n in zip(sides, names_in_both, strict=True)
        ]
        trial = functools.partial(spare().call, name, list(inputs), outputs) if name in stateful else None
        yield from runner.compare(inputs, outputs, runs, trial, bounds, name in stateful)
        # Now, as the next function may overwrite them. Once they differ, all that follows would.
        if name in stateful and (wrong := list(runner.compare_variables(*(side.variables() for side in sides)))):
            yield from (finding | {"what": f"{finding['what']}, after {what}"} for finding in wrong)
            return
    yield from runner.compare_variables(*(side.variables() for side in sides))
