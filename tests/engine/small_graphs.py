"""Builds the graphs on which the engine's guarantees are tried, and applies one rule file to them."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tests import judge

X = [1.5, -2.0]
DOUBLE_NEG = "rule R { Neg(Neg(x)) => x }"
ABS_OF_NEG = "rule R { Abs(Neg(x)) => Abs(x) }"


def build(define: Callable[[tf.Tensor], Any]) -> judge.GraphDef:
    """`define` gets the placeholder `x`, and may use V1 control flow. `out` is an Identity of what it returns."""
    tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            tf.raw_ops.Identity(input=define(tf.raw_ops.Placeholder(dtype=tf.float32, shape=[2], name="x")), name="out")
    finally:
        tf.compat.v1.enable_control_flow_v2()
    return graph.as_graph_def()


def after(control: Any, define: Callable[[], Any]) -> Any:
    with tf.control_dependencies([control]):
        return define()


def on(device: str, define: Callable[[], Any]) -> Any:
    with tf.device(device):
        return define()


def marked(tensor: tf.Tensor, **attrs: bytes) -> tf.Tensor:
    for name, value in attrs.items():
        tensor.op._set_attr(name, tf.compat.v1.AttrValue(s=value))
    return tensor


def ref_variable() -> tf.Tensor:
    """Holds [10, 20] once `init` has run."""
    variable = tf.raw_ops.VariableV2(shape=[2], dtype=tf.float32, name="variable")
    tf.raw_ops.Assign(ref=variable, value=[10.0, 20.0], name="init")
    return variable


def counted(tensor: tf.Tensor) -> tf.Tensor:
    """The tensor, after an effect that `judged` can see."""
    handle = tf.raw_ops.VarHandleOp(dtype=tf.int32, shape=[], shared_name="count")
    tf.raw_ops.AssignVariableOp(resource=handle, value=0, name="init")
    tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.int32, name="count")
    return after(tf.raw_ops.AssignAddVariableOp(resource=handle, value=1, name="effect"), lambda: tf.sin(tensor))


def apply(graph: judge.GraphDef, rules: str, *flags: str) -> judge.Optimized:
    """Keeps `x` and `out`, and what `ref_variable` and `counted` need."""
    fetch = [node.name for node in graph.node if node.name in ("x", "out", "init", "count")]
    return judge.optimize(graph, *flags, passes="custom", rules=rules, fetch=fetch)


def _observe(graph: judge.GraphDef, feed: dict[str, Any]) -> list[Any]:
    names = {node.name for node in graph.node}
    with judge.session(graph) as session:
        if "init" in names:
            session.run("init")
        values = {f"{name}:0": value for name, value in {"x": X, **feed}.items()}
        # A broken loop may never end.
        result = session.run("out:0", values, tf.compat.v1.RunOptions(timeout_in_ms=10_000))
        return [result, session.run("count:0") if "count" in names else 0]


def judged(graph: judge.GraphDef, rules: str, *flags: str, **feed: Any) -> judge.Optimized:
    """Like `apply`, and TensorFlow must find the same result and the same effects."""
    optimized = apply(graph, rules, *flags)
    judge.assert_same(_observe(graph, feed), _observe(optimized.graph, feed))
    return optimized


def fires(graph: judge.GraphDef, rules: str, *flags: str) -> bool:
    """Whether rule R fires. If it does not, it must leave no trace."""
    optimized = apply(graph, rules, *flags)
    if not optimized.fired("R"):
        assert optimized.serialized == apply(graph, "", *flags).serialized
    return optimized.fired("R") > 0
