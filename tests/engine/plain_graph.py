"""Float graphs as plain Python data, to and from GraphDefs, and compared without the names of new nodes."""

import collections
import dataclasses
import functools
import re
from typing import Any

import numpy as np
import tensorflow as tf

from tests.engine import terms
from tests.judge import GraphDef

FLOAT = tf.float32.as_datatype_enum
FUNCTION = "body"
# The names of each op's outputs, which edges in a function spell out.
_OUTPUTS = {
    **dict.fromkeys(("Neg", "Abs", "Tanh"), ("y",)),
    **dict.fromkeys(("Sub", "Maximum", "Mul", "AddV2"), ("z",)),
    **dict.fromkeys(("Relu", "LeakyRelu"), ("activations",)),
    "MatMul": ("product",),
    "AddN": ("sum",),
    terms.TWO_OUTPUTS: ("e", "v"),
}

Tensor = tuple[str, int]


@dataclasses.dataclass(frozen=True)
class Node:
    op: str  # In a function, _Arg and _Retval stand for the signature.
    inputs: tuple[Tensor, ...] = ()
    attrs: dict[str, Any] = dataclasses.field(default_factory=dict)  # A Const's "value" and those of terms.ATTRS.
    controls: frozenset[str] = frozenset()
    device: str = ""

    def producers(self) -> list[str]:
        return [*(name for name, _ in self.inputs), *self.controls]


@dataclasses.dataclass(frozen=True)
class Graph:
    nodes: dict[str, Node]
    kept: frozenset[str] = frozenset()
    control_outputs: frozenset[str] = frozenset()


# The top level is called "".
Module = dict[str, Graph]


def is_original(name: str) -> bool:
    return re.fullmatch(r"[a-z]\d{4}", name) is not None


def bits(value: Any) -> bytes:
    return bytes(np.float32(value).tobytes())


def _write_node(written: Any, name: str, node: Node, inputs: list[str]) -> None:
    written.name, written.op, written.device = name, node.op, node.device
    written.input.extend([*inputs, *(f"^{control}" for control in sorted(node.controls))])
    written.attr["dtype" if node.op in ("Const", "Placeholder") else "T"].type = FLOAT
    if node.op in terms.VARIADIC:
        written.attr["N"].i = len(inputs)
    if node.op == "Print":
        written.attr["U"].list.SetInParent()
    for attr, value in node.attrs.items():
        if attr == "value":
            written.attr[attr].tensor.CopyFrom(tf.make_tensor_proto(value, tf.float32))
        else:
            setattr(written.attr[attr], {bool: "b", int: "i", float: "f"}[type(value)], value)


def _write_function(function: Any, graph: Graph) -> None:
    def spell(name: str, port: int) -> str:
        op = graph.nodes[name].op
        return name if op == "_Arg" else f"{name}:{_OUTPUTS.get(op, ('output',))[port]}:0"

    function.signature.name = FUNCTION
    for name, node in graph.nodes.items():
        if node.op == "_Arg":
            function.signature.input_arg.add(name=name, type=FLOAT)
        elif node.op == "_Retval":
            function.signature.output_arg.add(name=name, type=FLOAT)
            function.ret[name] = spell(*node.inputs[0])
        else:
            _write_node(function.node_def.add(), name, node, [spell(*tensor) for tensor in node.inputs])
    for name in sorted(graph.control_outputs):
        function.signature.control_output.append(name)
        function.control_ret[name] = name


def to_graph_def(module: Module) -> GraphDef:
    written = GraphDef()
    for name, node in module[""].nodes.items():
        _write_node(written.node.add(), name, node, [f"{producer}:{port}" for producer, port in node.inputs])
    _write_function(written.library.function.add(), module[FUNCTION])
    written.library.gradient.add(function_name=FUNCTION, gradient_func=FUNCTION)  # Keeps it, though nothing calls it.
    return written


def _read_tensor(text: str) -> Tensor:
    name, _, output = text.partition(":")
    return name, int(output in ("1", "v:0"))


def _read_node(node: Any) -> Node:
    attrs = {
        name: getattr(value, value.WhichOneof("value"))
        for name, value in node.attr.items()
        if name in terms.ATTRS.get(node.op, ())
    }
    if node.op == "Const":
        attrs["value"] = float(tf.make_ndarray(node.attr["value"].tensor))
    inputs = tuple(_read_tensor(text) for text in node.input if text[0] != "^")
    assert node.attr["dtype" if node.op in ("Const", "Placeholder") else "T"].type == FLOAT
    assert node.op not in terms.VARIADIC or node.attr["N"].i == len(inputs)
    return Node(node.op, inputs, attrs, frozenset(text[1:] for text in node.input if text[0] == "^"), node.device)


def from_graph_def(written: GraphDef) -> Module:
    (function,) = written.library.function
    body = {argument.name: Node("_Arg") for argument in function.signature.input_arg}
    body |= {node.name: _read_node(node) for node in function.node_def}
    body |= {name: Node("_Retval", (_read_tensor(tensor),)) for name, tensor in function.ret.items()}
    return {
        "": Graph({node.name: _read_node(node) for node in written.node}),
        FUNCTION: Graph(body, control_outputs=frozenset(function.control_ret.values())),
    }


def attr_of(node: Node, attr: str) -> Any:
    return node.attrs.get(attr, terms.ATTRS[node.op][attr][0])


def structure(graph: Graph) -> collections.Counter[str]:
    """A description of each node, in which a new node stands for its own description."""

    def refer(name: str) -> str:
        return name if is_original(name) else f"({describe(name)})"

    @functools.cache
    def describe(name: str) -> str:
        node = graph.nodes[name]
        values = [attr_of(node, attr) for attr in terms.ATTRS.get(node.op, ())] or node.attrs.values()
        words = [node.op, *(str(np.float32(value)) for value in values), node.device]
        words += [f"{refer(producer)}:{port}" for producer, port in node.inputs]
        return " ".join(filter(None, [*words, *sorted({f"^{refer(control)}" for control in node.controls})]))

    return collections.Counter(f"{name if is_original(name) else 'new'} = {describe(name)}" for name in graph.nodes)
