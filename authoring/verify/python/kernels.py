"""Gives custom ops something to run: a compiled op library, or Python functions that say what the ops mean."""

import inspect
import os
import runpy
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.framework import op_def_registry

from authoring.verify.python.running import all_nodes


def _python_value(attr: Any) -> Any:
    kind = attr.WhichOneof("value")
    convert: dict[str, Callable[[Any], Any]] = {"s": bytes.decode, "type": tf.as_dtype, "shape": tf.TensorShape}
    if kind != "list":
        return convert.get(kind, lambda value: value)(getattr(attr, kind))
    return [
        convert.get(field.name, lambda value: value)(item) for field, items in attr.list.ListFields() for item in items
    ]


def _specs(argument: Any, attrs: dict[str, Any]) -> Any:
    if argument.type_list_attr:
        return [tf.TensorSpec(None, dtype) for dtype in attrs[argument.type_list_attr]]
    spec = tf.TensorSpec(None, attrs[argument.type_attr] if argument.type_attr else argument.type)
    return [spec] * attrs[argument.number_attr] if argument.number_attr else spec


class Kernels:
    def __init__(self, paths: Iterable[str]) -> None:
        self._functions: dict[str, Any] = {}
        self._traced: dict[str, Any] = {}
        for path in paths:
            if path.endswith(".py"):
                self._functions |= runpy.run_path(path)
            else:
                tf.load_op_library(os.path.abspath(path))  # A bare name would be looked for among the system's.

    def supply(self, graph: Any, op_lists: Iterable[bytes]) -> None:
        """Turns each node of a custom op that has a Python function into a call of it. Raises if an op has nothing."""
        declared = {op.name: op for serialized in op_lists for op in op_def_pb2.OpList.FromString(serialized).op}
        library = {function.signature.name for function in graph.library.function}
        missing = {op for op in {node.op for node in all_nodes(graph)} - library if op_def_registry.get(op) is None}
        if lacking := sorted(op for op in missing if op not in self._functions):
            also = ", and for a .py file give its OpList with --ops too" if missing - set(declared) else ""
            raise LookupError(f"TensorFlow has no op {', '.join(lacking)}; say what it computes with --kernels{also}")
        if lacking := sorted(missing - set(declared)):
            raise LookupError(f"nothing declares the op {', '.join(lacking)}; give its OpList with --ops")
        for node in all_nodes(graph) if missing else []:
            if node.op in missing:
                for function in self._trace(node, declared[node.op]):
                    if function.signature.name not in library:
                        library.add(function.signature.name)
                        graph.library.function.append(function)

    def _trace(self, node: Any, op: Any) -> list[Any]:
        """Makes the node a call, and returns the functions that it needs. Their outputs are named as the op's."""
        attrs = {a.name: _python_value(node.attr.get(a.name, a.default_value)) for a in op.attr}
        key = f"{op.name} {attrs}"
        if key not in self._traced:
            function = self._functions[op.name]
            wanted = {name: attrs[name] for name in inspect.signature(function).parameters if name in attrs}
            try:
                traced = tf.function(
                    lambda *inputs: function(*inputs, **wanted), autograph=False
                ).get_concrete_function(*(_specs(argument, attrs) for argument in op.input_arg))
            except Exception as failure:
                raise LookupError(f"the function for {op.name} raised {failure!r}") from failure
            main = type(traced.function_def).FromString(traced.function_def.SerializeToString())
            for output, named in zip(main.signature.output_arg, op.output_arg, strict=False):
                main.ret[named.name] = main.ret.pop(output.name)
                output.name = named.name
            self._traced[key] = [main, *traced.graph.as_graph_def().library.function]
        node.op = self._traced[key][0].signature.name
        node.ClearField("attr")
        return self._traced[key]
