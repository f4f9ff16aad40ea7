"""Writes graphs as text, and runs `graft diff` on them. Needs no TensorFlow."""

from tests.binary import graft

FLOAT = "type: DT_FLOAT"


def quoted(text):
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in text.encode()) + '"'


def node(name, op, *inputs, device="", **attrs):
    """Each attr is the inside of an AttrValue. T is float unless it is given, or is None."""
    fields = [f"name: {quoted(name)}", f"op: {quoted(op)}", *(f"input: {quoted(each)}" for each in inputs)]
    fields += [f"attr {{ key: '{key}' value {{ {value} }} }}" for key, value in {"T": FLOAT, **attrs}.items() if value]
    return f"node {{ {' '.join(fields)} device: {quoted(device)} }}\n"


def placeholder(name):
    return node(name, "Placeholder", T=None, dtype=FLOAT)


def const(name, values, shape=(), dtype="FLOAT", **attrs):
    """`values` are the value fields of a TensorProto."""
    dims = " ".join(f"dim {{ size: {size} }}" for size in shape)
    tensor = f"tensor {{ dtype: DT_{dtype} tensor_shape {{ {dims} }} {values} }}"
    return node(name, "Const", T=None, dtype=f"type: DT_{dtype}", value=tensor, **attrs)


def write(folder, before, after):
    paths = folder / "before.pbtxt", folder / "after.pbtxt"
    for path, nodes in zip(paths, (before, after), strict=True):
        path.write_text("".join(nodes))
    return paths


def diff(folder, before, after, *flags, status=0):
    return graft("diff", *write(folder, before, after), *flags, status=status).stdout


def rewrites(text):
    """The lines of the output that are not comments, joined for each change."""
    blocks = [[line for line in block.splitlines() if not line.startswith("//")] for block in text.split("\n\n")]
    return [" ".join(lines) for lines in blocks if lines]
