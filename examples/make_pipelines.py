"""Writes the example input pipelines as TensorFlow serializes them.

Usage: $(tools/environment tensorflow)/bin/python examples/make_pipelines.py
"""

from pathlib import Path

import tensorflow as tf

HERE = Path(__file__).parent


def square(i: tf.Tensor) -> tf.Tensor:
    return i * i


def main() -> None:
    dataset = tf.data.Dataset.range(10).map(square, num_parallel_calls=2).batch(4)
    graph = tf.compat.v1.GraphDef.FromString(dataset._as_serialized_graph().numpy())
    title = "# tf.data.Dataset.range(10).map(square, num_parallel_calls=2).batch(4)"
    (HERE / "input_pipeline.pbtxt").write_text(f"{title}\n{graph}")

    # TensorFlow 2 still runs ParallelMapDataset, but `map` no longer makes it.
    nodes = {node.name: node for node in graph.node}
    (stage,) = (node for node in graph.node if node.op == "ParallelMapDatasetV2")
    stage.op = "ParallelMapDataset"
    del stage.attr["deterministic"], stage.attr["use_unbounded_threadpool"]
    calls = nodes[stage.input[-1]]
    calls.attr["dtype"].type = tf.int32.as_datatype_enum
    calls.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(2, tf.int32))
    (HERE / "map_and_batch/pipeline.pbtxt").write_text(f"{title}, with TensorFlow 1's map op\n{graph}")


if __name__ == "__main__":
    main()
