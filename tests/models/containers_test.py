"""Each kind of model comes out as the same kind, and TensorFlow can use it as before."""

import gzip
import shutil
import subprocess

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

from tests import judge
from tests.binary import built, graft
from tests.models import files, replay

tf1 = tf.compat.v1
X = np.float32([[0.5, -0.25], [1, 2]])


def optimize(source, output, *flags):
    graft("optimize", source, "-o", output, *flags)
    return output


@pytest.fixture
def messages(frozen, v1_models, saved_model):
    paths = {"graphdef": frozen, "metagraph": v1_models / "model.meta", "savedmodel": saved_model}
    return {kind: files.read(path, kind) for kind, path in paths.items()}


@pytest.mark.parametrize("kind", files.MESSAGES)
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_contents_decide_what_a_file_is(messages, kind, compress, tmp_path):
    message = messages[kind]
    for name, data in (("binary.pbtxt", message.SerializeToString()), ("text.pb", text_format.MessageToBytes(message))):
        (tmp_path / name).write_bytes(compress(data))
        for output, form in (("out.pb", ""), ("out.pbtxt", "_text"), ("out.pbtxt.gz", "_text+gzip")):
            assert files.read(optimize(tmp_path / name, tmp_path / output, "--passes=none"), kind + form) == message


def test_a_gzip_file_of_several_members_and_padding(frozen, tmp_path):
    data = frozen.read_bytes()
    (tmp_path / "in.gz").write_bytes(gzip.compress(data[:50]) + gzip.compress(data[50:]) + bytes(512))
    assert optimize(tmp_path / "in.gz", tmp_path / "out.pb", "--passes=none").read_bytes() == data


def test_text_as_editors_save_it(frozen, tmp_path):
    text = optimize(frozen, tmp_path / "clean.pbtxt", "--passes=none").read_bytes()
    assert text == text_format.MessageToBytes(files.read(frozen, "graphdef"))
    edited = b"\xef\xbb\xbf# caf\xe9\n\n" + text.replace(b"}\n", b"}\t# end\n").replace(b"\n", b"\r\n") + b"# last"
    (tmp_path / "edited").write_bytes(edited)
    assert optimize(tmp_path / "edited", tmp_path / "out", "--passes=none").read_bytes() == text


@pytest.mark.parametrize(("source", "output"), [("/dev/stdin", "/dev/stdout"), ("-", "-")])
def test_pipes(frozen, saved_model, source, output):
    command = [built("graft"), "optimize", source, "-o", output, "--passes=none"]
    assert subprocess.run(command, input=frozen.read_bytes(), capture_output=True).stdout == frozen.read_bytes()
    assert "for its graph alone" in graft("optimize", saved_model, "-o", output, status=1).stderr


def test_standard_output_that_is_a_file_is_not_replaced(frozen, tmp_path):
    (tmp_path / "log").write_bytes(b"earlier")
    with (tmp_path / "log").open("ab") as log:
        subprocess.run([built("graft"), "optimize", frozen, "-o", "/dev/stdout", "--passes=none"], stdout=log)
    assert (tmp_path / "log").read_bytes() == b"earlier" + frozen.read_bytes()


def test_unknown_fields_survive_edits(frozen, tmp_path):
    unknown = b"\xfa\x06\x03new"
    graph = files.read(frozen, "graphdef")
    for message in (graph, *graph.node):
        message.MergeFromString(unknown)
    optimized = judge.optimize(graph, passes="cse")
    assert optimized.count("MatMul") == 1
    assert optimized.serialized.count(unknown) == len(optimized.graph.node) + 1

    (tmp_path / "in.pb").write_bytes(optimized.serialized)
    assert "write binary" in graft("optimize", tmp_path / "in.pb", "-o", tmp_path / "out.pbtxt", status=1).stderr


def test_graphs_that_were_joined_with_cat(saved_model):
    graph = files.read(saved_model, "savedmodel").meta_graphs[0].graph_def
    more = judge.GraphDef(library=graph.library, versions=graph.versions)
    more.node.add(name="more", op="NoOp")
    joined = graph.SerializeToString() + more.SerializeToString()
    optimized = judge.optimize(joined)
    assert optimized.node("more").op == "NoOp"
    judge.session(optimized.graph).close()


def test_a_large_graph_in_random_order_gets_the_same_rewrites_and_keeps_its_order():
    ordered, float_type = judge.GraphDef(), {"type": tf.float32.as_datatype_enum}
    ordered.node.add(name="y0", op="Placeholder", attr={"dtype": float_type})
    for i in range(1, 4000):
        for name, op, inputs in (
            (f"copy{i}", "Identity", [f"y{i - 1}"]),
            (f"sine{i}", "Sin", [f"copy{i}", f"^y{i // 2}"]),
            (f"y{i}", "Sub", [f"sine{i}", f"y{i // 3}"]),
        ):
            ordered.node.add(name=name, op=op, input=inputs, attr={"T": float_type})
    order = np.random.default_rng(0).permutation(len(ordered.node)).tolist()
    shuffled = judge.GraphDef(node=[ordered.node[index] for index in order])

    expected = {node.name: node for node in judge.optimize(ordered).graph.node}
    assert "copy1" not in expected
    assert list(judge.optimize(shuffled).graph.node) == [expected[n.name] for n in shuffled.node if n.name in expected]


def train(folder):
    model = tf.saved_model.load(str(folder))
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(model.predict(X)["y"])
    model.weight.assign_sub(0.1 * tape.gradient(loss, model.weight))
    words = model.look_up(tf.ragged.constant([["stock"], ["graft", "weed"]]))
    served = model.signatures["serving_default"](x=tf.constant(X))["y"]
    return model, [tensor.numpy() for tensor in (loss, model.weight, words.values, served)]


def test_saved_model_can_be_trained_and_saved_again(saved_model, tmp_path):
    output = optimize(saved_model, tmp_path / "out")
    before, after = (files.read(path, "savedmodel").meta_graphs[0] for path in (saved_model, output))
    assert judge.count_ops(after.graph_def, "Tanh") < judge.count_ops(before.graph_def, "Tanh")
    assert replay.compare(before, after, (saved_model, output)) > 0

    model, results = train(output)
    judge.assert_same(train(saved_model)[1], results)
    tf.saved_model.save(model, str(tmp_path / "again"))
    again = tf.saved_model.load(str(tmp_path / "again"))
    judge.assert_same(model.predict(X)["y"].numpy(), again.predict(X)["y"].numpy())


def test_saved_model_keeps_its_files_but_not_a_stale_fingerprint(saved_model, tmp_path):
    expected = files.contents(saved_model)
    assert files.contents(optimize(saved_model, tmp_path / "same", "--passes=none")) == expected
    del expected["fingerprint.pb"], expected["saved_model.pb"]
    for name, graph_file in (("out", "saved_model.pb"), ("text.pbtxt", "saved_model.pbtxt")):
        found = files.contents(optimize(saved_model, tmp_path / name))
        assert found.pop(graph_file) and found == expected
    assert tf.saved_model.load(str(tmp_path / "text.pbtxt")).weight.numpy().tolist() == [1, 2]


def test_saved_model_named_by_its_file(saved_model, tmp_path):
    output = optimize(saved_model / "saved_model.pb", tmp_path / "out")
    assert {path.name for path in output.iterdir()} == {"saved_model.pb", "variables", "assets", "assets.extra"}

    copy = shutil.copytree(saved_model, tmp_path / "copy")
    optimize(copy / "saved_model.pb", copy / "saved_model.pb")
    assert (copy / "saved_model.pb").read_bytes() == (output / "saved_model.pb").read_bytes()
    assert not (copy / "fingerprint.pb").exists()


def test_links_in_a_saved_model_become_copies(saved_model, tmp_path):
    linked = tmp_path / "deep/linked"
    linked.mkdir(parents=True)
    shutil.copytree(saved_model, tmp_path / "deep/blobs")
    for path in saved_model.iterdir():
        (linked / path.name).symlink_to(f"../blobs/{path.name}")
    output = optimize(linked, tmp_path / "out", "--passes=none")
    shutil.rmtree(tmp_path / "deep")
    assert files.contents(output) == files.contents(saved_model)


def test_list_of_ops_matches_the_graph(v1_models, tmp_path):
    output = optimize(v1_models / "model.meta", tmp_path / "out.meta", "--fetch=y")
    meta = files.read(output, "metagraph")
    listed = [op.name for op in meta.meta_info_def.stripped_op_list.op]
    assert listed == sorted({node.op for node in meta.graph_def.node}) and "Square" not in listed


def test_checkpoint_restores_and_trains(v1_models, tmp_path):
    def restore_and_train(meta):
        with tf.Graph().as_default() as graph, tf1.Session() as session:
            saver = tf1.train.import_meta_graph(str(meta))
            saver.restore(session, str(v1_models / "model"))
            assert len(graph.get_collection("queue_runners")) == 1
            step = tf1.train.GradientDescentOptimizer(0.01).minimize(graph.get_tensor_by_name("loss:0"))
            session.run(step, {"x:0": X})
            saver.save(session, str(tmp_path / "again"))
            return session.run(["loss:0", "weight:0", "probe:0"], {"x:0": X, "scale:0": 5})

    output = optimize(v1_models / "model.meta", tmp_path / "out.meta")
    before, after = (files.read(path, "metagraph") for path in (v1_models / "model.meta", output))
    assert judge.count_ops(after.graph_def, "Tanh") == 1
    assert replay.compare(before, after) > 0
    judge.assert_same(restore_and_train(v1_models / "model.meta"), restore_and_train(output), tolerance=1e-5)


def test_checkpoint_keeps_the_tensors_that_its_author_named(v1_models, tmp_path):
    def names(*flags):
        output = optimize(v1_models / "model.meta", tmp_path / "out.meta", *flags)
        return {node.name for node in files.read(output, "metagraph").graph_def.node}

    assert {"hidden", "y"} <= names()
    assert not {"hidden", "y"} & names("--fetch=loss")


def test_every_tag_set_is_optimized_and_loads(v1_models, tmp_path):
    source = v1_models / "saved"
    output = optimize(source, tmp_path / "out", "--fetch=only_in_eval")
    pairs = list(zip(*(files.read(path, "savedmodel").meta_graphs for path in (source, output)), strict=True))
    assert len(pairs) == 2
    for before, after in pairs:
        names = {node.name for node in after.graph_def.node}
        assert "probe" in names and "unlisted" not in names
        assert ("only_in_eval" in names) == ("eval" in after.meta_info_def.tags)
        assert judge.count_ops(after.graph_def, "Tanh") == 1
        assert replay.compare(before, after, (source, output)) > 0
    assert files.contents(optimize(output, tmp_path / "twice", "--fetch=only_in_eval")) == files.contents(output)


def test_replay_notices_a_changed_value(frozen):
    (meta,), (changed,) = (files.meta_graphs(files.read(frozen, "graphdef")) for _ in range(2))
    next(node for node in changed.graph_def.node if node.name == "left").op = "Abs"
    with pytest.raises(AssertionError, match="left:0 changed"):
        replay.compare(meta, changed)


def test_functions_that_no_node_calls(saved_model):
    library = files.read(saved_model, "savedmodel").meta_graphs[0].graph_def.library
    assert len(judge.optimize(judge.GraphDef(library=library)).graph.library.function) == len(library.function)

    graph = judge.GraphDef()
    graph.node.add(name="engine", op="CustomEngine").attr["segment"].s = b"by_string"
    for name in ("by_string", "other_implementation", "unused"):
        graph.library.function.add().signature.name = name
    graph.library.function[1].attr["api_implements"].s = b"lstm"
    kept = [function.signature.name for function in judge.optimize(graph).graph.library.function]
    assert kept == ["by_string", "other_implementation"]
