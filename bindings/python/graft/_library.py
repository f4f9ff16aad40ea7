"""Takes the functions of an optimized GraphDef back into a running TensorFlow."""

import graphlib
import uuid
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
from tensorflow.core.function.polymorphism import function_type
from tensorflow.python.eager import context
from tensorflow.python.eager.polymorphic_function.atomic_function import AtomicFunction

# Attrs of a function that name another one in a string.
_PARTNERS = ("forward_function_name", "backward_function_name")


def source_of(name: str) -> str:
    """The node that an input names."""
    return name.lstrip("^").partition(":")[0]


def _references(attrs: Any) -> Iterator[Any]:
    """The NameAttrLists in a map of attrs."""
    for value in attrs.values():
        kind = value.WhichOneof("value")
        for reference in [value.func] if kind == "func" else value.list.func if kind == "list" else ():
            yield reference
            yield from _references(reference.attr)


def rename_functions(graph: tf.compat.v1.GraphDef) -> None:
    """Gives every function a new name, since TensorFlow takes a name that it knows to mean the body that it knows."""
    suffix = f"_graft{uuid.uuid4().hex[:12]}"
    library = graph.library
    names = {function.signature.name: function.signature.name + suffix for function in library.function}
    if not names:
        return
    for nodes in [graph.node, *(function.node_def for function in library.function)]:
        for node in nodes:
            node.op = names.get(node.op, node.op)
            for reference in _references(node.attr):
                reference.name = names.get(reference.name, reference.name)
    for function in library.function:
        function.signature.name += suffix
        for partner in _PARTNERS:
            if partner in function.attr and function.attr[partner].s.decode() in names:
                function.attr[partner].s += suffix.encode()
    for entry in [*library.gradient, *library.registered_gradients]:
        for field in ("function_name", "gradient_func"):
            if getattr(entry, field, None) in names:
                setattr(entry, field, getattr(entry, field) + suffix)


def _type_of(signature: Any) -> function_type.FunctionType:
    inputs, outputs = (
        tuple(tf.TensorSpec(None, argument.type) for argument in arguments)
        for arguments in (signature.input_arg, signature.output_arg)
    )
    return function_type.from_structured_signature((inputs, {}), outputs)


def register_functions(graph: tf.compat.v1.GraphDef) -> list[AtomicFunction]:
    """Adds the library to the eager runtime, which drops each function again with the last reference to it."""
    definitions = {function.signature.name: function for function in graph.library.function}
    callees = {}
    for name, definition in definitions.items():
        named = {reference.name for node in definition.node_def for reference in _references(node.attr)}
        callees[name] = sorted(definitions.keys() & (named | {node.op for node in definition.node_def}))
    runtime = context.context()
    functions: dict[str, AtomicFunction] = {}
    for name in graphlib.TopologicalSorter(callees).static_order():
        runtime.add_function_def(definitions[name])
        children = [functions[callee] for callee in callees[name]]
        functions[name] = AtomicFunction(name, runtime, _type_of(definitions[name].signature), children)
    return list(functions.values())
