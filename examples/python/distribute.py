"""Trains two replicas on a pipeline that Graft has optimized, and that a tf.data service with two workers serves.

All of it runs in this process, on loopback. Across machines only the addresses and the strategy differ.
"""

import graft
import tensorflow as tf

EXAMPLES = 256
GLOBAL_BATCH = 16
REPLICAS = 2
WEIGHT = 3.0


def augment(index: tf.Tensor) -> dict[str, tf.Tensor]:
    x = tf.cast(index, tf.float32) / EXAMPLES + tf.random.uniform([], -0.5, 0.5)
    return {"index": index, "x": x, "y": WEIGHT * x}


def pipeline() -> tf.data.Dataset:
    """The random map becomes stateless and parallel, and each global batch is cut into one for each replica."""
    dataset = tf.data.Dataset.range(EXAMPLES).map(augment).batch(GLOBAL_BATCH)
    passes = f"hoist_random,parallelize_maps,rebatch:num_workers={REPLICAS},default"
    return graft.optimize_dataset(dataset, passes=passes, on_report=print)


def train(
    service: str, strategy: tf.distribute.Strategy, epochs: int
) -> tuple[float, list[list[dict[str, tf.Tensor]]]]:
    """Returns the weight, and the batches that each replica was given."""
    # The workers divide the examples among themselves, so that an epoch has each of them once.
    sharding = tf.data.experimental.service.ShardingPolicy.DYNAMIC
    served = pipeline().apply(tf.data.experimental.service.distribute(sharding, service))
    # The batches have a replica's size already, which is what this method expects.
    batches = strategy.distribute_datasets_from_function(lambda _: served)
    with strategy.scope():
        weight = tf.Variable(0.0)

    def gradient(batch: dict[str, tf.Tensor]) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.square(weight * batch["x"] - batch["y"])) / GLOBAL_BATCH
        return tape.gradient(loss, weight)

    @tf.function
    def step(batch: tf.distribute.DistributedValues) -> None:
        weight.assign_sub(0.5 * strategy.reduce("sum", strategy.run(gradient, (batch,)), axis=None))

    seen: list[list[dict[str, tf.Tensor]]] = [[] for _ in range(REPLICAS)]
    for _ in range(epochs):
        for batch in batches:
            step(batch)
            for batches_of_replica, share in zip(seen, strategy.experimental_local_results(batch), strict=True):
                batches_of_replica.append(share)
    return float(weight.numpy()), seen


def main(epochs: int = 2) -> tuple[float, list[list[dict[str, tf.Tensor]]]]:
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * REPLICAS)
    strategy = tf.distribute.MirroredStrategy(tf.config.list_logical_devices("CPU"))

    service = tf.data.experimental.service
    dispatcher = service.DispatchServer()
    address = dispatcher.target.removeprefix("grpc://")
    workers = [service.WorkerServer(service.WorkerConfig(dispatcher_address=address)) for _ in range(2)]
    weight, seen = train(dispatcher.target, strategy, epochs)
    print(f"{len(workers)} workers served {len(seen[0])} batches to each replica; the weight is {weight:.3f}")
    return weight, seen


if __name__ == "__main__":
    main()
