"""Imports an optimized GraphDef into a FuncGraph, with what the original graph knows of each variable's shape."""

import graphlib
from collections import defaultdict

import tensorflow as tf
from tensorflow.core.framework.attr_value_pb2 import AttrValue
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.core.framework.node_def_pb2 import NodeDef
from tensorflow.core.framework.versions_pb2 import VersionDef
from tensorflow.python.ops import handle_data_util

from ._library import source_of


def _handle_sources(old: tf.Graph) -> dict[str, tf.Operation]:
    """The inputs, calls, branches and loops that give handles. A GraphDef does not say what is behind those."""
    return {
        op.name: op
        for op in old.get_operations()
        if any(tensor.dtype == tf.resource and tensor.consumers() for tensor in op.outputs)
        and (op.type == "Placeholder" or any(attr.type in ("func", "list(func)") for attr in op.op_def.attr))
    }


def _rounds(graph_def: GraphDef, sources: dict[str, tf.Operation]) -> list[list[NodeDef]]:
    """The nodes, in groups such that each of `sources` is in an earlier one than its consumers."""
    back_edges = {node.name for node in graph_def.node if node.op.endswith("NextIteration")}
    inputs = {node.name: set(map(source_of, node.input)) - back_edges for node in graph_def.node}
    depths: dict[str, int] = {}
    for name in graphlib.TopologicalSorter(inputs).static_order():
        first = 0 if name in sources and not inputs[name] else 1
        depths[name] = max([first, *(depths[source] + (source in sources) for source in inputs[name])])
    rounds = defaultdict(list)
    for node in graph_def.node:
        rounds[depths[node.name]].append(node)
    return [rounds[depth] for depth in sorted(rounds)]


def _import_round(nodes: list[NodeDef], versions: VersionDef, imported: dict[str, tf.Operation]) -> list[tf.Operation]:
    part = GraphDef(node=nodes, versions=versions)
    tensors = {}
    controls = []
    for node in part.node:
        if "_class" in node.attr:
            del node.attr["_class"]
        earlier = [name for name in node.input if source_of(name) in imported]
        controls.append([imported[name[1:]] for name in earlier if name.startswith("^")])
        for name in earlier:
            if name.startswith("^"):
                node.input.remove(name)
            else:
                tensors[name] = imported[source_of(name)].outputs[int(name.partition(":")[2] or 0)]
    ops = tf.graph_util.import_graph_def(part, tensors, [node.name for node in nodes], name="")
    for op, waits in zip(ops, controls, strict=True):
        if waits:
            op._add_control_inputs(waits)
    return ops


def import_nodes(graph_def: GraphDef, old: tf.Graph) -> dict[str, tf.Operation]:
    """Returns the ops by their names in `graph_def`: TensorFlow renames one whose name is the scope of an earlier one.

    The import infers shapes, and fails at an op such as ResourceGatherNd unless its handle is described by then.
    """
    sources = _handle_sources(old)
    imported: dict[str, tf.Operation] = {}
    for nodes in _rounds(graph_def, sources):
        for node, op in zip(nodes, _import_round(nodes, graph_def.versions, imported), strict=True):
            imported[node.name] = op
            if node.name in sources and sources[node.name].type == op.type:
                for before, after in zip(sources[node.name].outputs, op.outputs, strict=False):
                    handle_data_util.copy_handle_data(before, after)
    # Colocation comes last, as it may name a node of any round.
    for node in graph_def.node:
        if "_class" in node.attr:
            names = [group.decode().removeprefix("loc:@") for group in node.attr["_class"].list.s]
            groups = [f"loc:@{imported[name].name if name in imported else name}".encode() for name in names]
            imported[node.name]._set_attr("_class", AttrValue(list=AttrValue.ListValue(s=groups)))
    return imported
