"""Writes GraphDefs of a million nodes in seconds, where TensorFlow's own op constructors would take an hour."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import function_pb2, node_def_pb2
from tensorflow.python.framework import op_def_library, op_def_registry

PRODUCER = tf.version.GRAPH_DEF_VERSION


@functools.lru_cache(maxsize=1024, typed=True)
def _template(op: str, **attrs: Any) -> bytes:
    """A NodeDef with these attrs. Unless given, `T` and `dtype` are float, and the others have their defaults."""
    node = node_def_pb2.NodeDef(op=op)
    for attr in op_def_registry.get(op).attr:
        value = attrs.pop(attr.name, tf.float32 if attr.name in ("T", "dtype") and attr.type == "type" else None)
        if attr.type == "tensor":
            node.attr[attr.name].tensor.ParseFromString(value)
        elif value is not None:
            node.attr[attr.name].CopyFrom(op_def_library.value_to_attr_value(value, attr.type, attr.name))
        elif attr.HasField("default_value"):
            node.attr[attr.name].CopyFrom(attr.default_value)
    for name, strings in attrs.items():
        node.attr[name].list.s.extend(text.encode() for text in strings)
    return node.SerializeToString(deterministic=True)


class Body:
    """The top level of a graph, or a function's body. Nodes are named in order, after `prefix`."""

    def __init__(self, nodes: Any, in_function: bool) -> None:
        self.nodes = nodes
        self.in_function = in_function
        self.prefix = "n"

    def add(self, op: str, *inputs: str, after: Iterable[str] = (), **attrs: Any) -> str:
        """Returns the first output. `after` are control inputs, and a list attr is given as a tuple."""
        name = f"{self.prefix}{len(self.nodes)}"
        node = self.nodes.add(name=name, input=[*inputs, *("^" + control.partition(":")[0] for control in after)])
        node.MergeFromString(_template(op, **attrs))
        outputs = op_def_registry.get(op).output_arg if self.in_function else None
        return f"{name}:{outputs[0].name}:0" if outputs else name

    def const(self, value: Any, dtype: tf.DType = tf.float32, after: Iterable[str] = ()) -> str:
        return self.add("Const", after=after, dtype=dtype, value=tf.make_tensor_proto(value, dtype).SerializeToString())

    def input(self, *shape: int | None, dtype: tf.DType = tf.float32) -> str:
        return self.add("Placeholder", dtype=dtype, shape=shape)

    def call(self, function: str, *inputs: str, results: int = 1) -> str:
        return self.add(
            "PartitionedCall", *inputs, f=function, Tin=(tf.float32,) * len(inputs), Tout=(tf.float32,) * results
        )


class FunctionBody(Body):
    def __init__(self, definition: function_pb2.FunctionDef, types: Sequence[tf.DType]) -> None:
        super().__init__(definition.node_def, in_function=True)
        self.definition = definition
        add = definition.signature.input_arg.add
        self.arguments = [add(name=f"a{i}", type=dtype.as_datatype_enum).name for i, dtype in enumerate(types)]

    def returns(self, *results: str, dtype: tf.DType = tf.float32) -> str:
        """Returns the function's name."""
        for index, result in enumerate(results):
            self.definition.signature.output_arg.add(name=f"r{index}", type=dtype.as_datatype_enum)
            self.definition.ret[f"r{index}"] = result
        return self.definition.signature.name


class Builder(Body):
    def __init__(self) -> None:
        self.graph = tf.compat.v1.GraphDef(versions={"producer": PRODUCER})
        super().__init__(self.graph.node, in_function=False)

    def function(self, *types: tf.DType) -> FunctionBody:
        functions = self.graph.library.function
        return FunctionBody(functions.add(signature={"name": f"f{len(functions)}"}), types)

    def tile(self, block: tf.compat.v1.GraphDef, size: int) -> None:
        """Adds copies of `block` and its functions, up to about `size` nodes.

        The copies share the nodes under `shared/`, and each one's `in/NAME` reads `out/NAME` of the one before.
        """
        own = [node for node in block.node if not node.name.startswith("shared/")]
        self.nodes.extend(node for node in block.node if node.name.startswith("shared/"))
        block_size = len(own) + sum(len(function.node_def) for function in block.library.function)
        for copy in range(max(1, round(size / block_size))):
            scope = f"b{copy}/"
            for original in own:
                node = self.nodes.add(name=scope + original.name)
                if copy > 0 and original.name.startswith("in/"):
                    node.MergeFromString(_template("Identity", T=tf.as_dtype(original.attr["dtype"].type)))
                    node.input.append(f"b{copy - 1}/out/{original.name.removeprefix('in/')}")
                    continue
                node.CopyFrom(original)
                node.name = scope + original.name
                node.input[:] = [_within(scope, name) for name in original.input]
                _rename_in_attrs(node, scope, copy)
            for original in block.library.function:
                function = self.graph.library.function.add()
                function.CopyFrom(original)
                function.signature.name += f"_{copy}"
                for node in function.node_def:
                    _rename_in_attrs(node, "", copy)


def _within(scope: str, name: str) -> str:
    mark = "^" if name.startswith("^") else ""
    name = name.removeprefix("^")
    return mark + (name if name.startswith("shared/") else scope + name)


def _rename_in_attrs(node: node_def_pb2.NodeDef, scope: str, copy: int) -> None:
    for name, attr in node.attr.items():
        if name == "_class":
            attr.list.s[:] = [f"loc:@{_within(scope, text.decode()[5:])}".encode() for text in attr.list.s]
        elif name in ("frame_name", "shared_name") and attr.s:
            attr.s = scope.encode() + attr.s
        elif attr.HasField("func"):
            attr.func.name += f"_{copy}"
