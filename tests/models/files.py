"""Reads and writes model files with TensorFlow's own messages, as the reference for Graft's reader and writer."""

import gzip
from pathlib import Path
from typing import Any

from google.protobuf import text_format
from tensorflow.core.framework import graph_pb2
from tensorflow.core.protobuf import meta_graph_pb2, saved_model_pb2

MESSAGES = {
    "graphdef": graph_pb2.GraphDef,
    "metagraph": meta_graph_pb2.MetaGraphDef,
    "savedmodel": saved_model_pb2.SavedModel,
}


def graph_file(path: Path) -> Path:
    return next(path.glob("saved_model.pb*")) if path.is_dir() else path


def read(path: Path, kind: str) -> Any:
    """`kind` is a key of MESSAGES, followed by "_text" or "_text+gzip" if it is so."""
    data = graph_file(path).read_bytes()
    message = MESSAGES[kind.partition("_")[0]]()
    if "_text" not in kind:
        return message.FromString(data)
    return text_format.Parse(gzip.decompress(data) if kind.endswith("gzip") else data, message)


def meta_graphs(model: Any) -> list[Any]:
    """A GraphDef is given a MetaGraphDef around a copy of it."""
    if isinstance(model, saved_model_pb2.SavedModel):
        return list(model.meta_graphs)
    return [model if isinstance(model, meta_graph_pb2.MetaGraphDef) else meta_graph_pb2.MetaGraphDef(graph_def=model)]


def contents(path: Path) -> dict[str, bytes | None]:
    """All that a file or a folder holds, hidden files and empty folders too."""
    paths = path.rglob("*") if path.is_dir() else [path]
    return {str(each.relative_to(path)): each.read_bytes() if each.is_file() else None for each in paths}
