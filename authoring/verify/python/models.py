"""Runs two models on the same inputs, and compares their outputs and then their variables."""

import dataclasses
import io
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from authoring.verify.python import comparison, loading, pipelines, running, spelling, values
from authoring.verify.python.kernels import Kernels
from authoring.verify.python.loading import Loaded

Finding = dict[str, Any]

# To try for unknown dimensions: the first of a tensor, and the others.
_SIZES = [(2, 2), (1, 1), (2, 32), (1, 224), (3, 3)]
_MOST_ELEMENTS = 1000
_WRITES = re.compile(r"Assign|Apply|Scatter(?!Nd$|V3)|CountUpTo|Initialize|Import|Insert|MakeIterator|DestroyResource")


@dataclasses.dataclass
class Step:
    """What to feed and to fetch in one run: by label, its name in each of the two models."""

    inputs: dict[str, tuple[str, str | None]]
    outputs: dict[str, tuple[str, str]]


def _unchecked(what: str, obstacle: str) -> Finding:
    return {"what": what, "runs": 0, "obstacle": obstacle}


def _differing(what: str, how: str, expected: Any = None, actual: Any = None) -> Finding:
    original, replacement = ("", "") if expected is None else spelling.spell_pair(expected, actual)
    return {"what": what, "difference": how, "original": original, "replacement": replacement}


def _target(model: Loaded, name: str) -> Any:
    """A tensor, or an op that has none to compare."""
    op = model.graph.get_operation_by_name(running.node_name(name))
    tensor = model.graph.get_tensor_by_name(running.tensor_name(name)) if op.outputs else None
    return tensor if tensor is not None and tensor.dtype.is_numpy_compatible else op


def _likely_outputs(model: Loaded) -> list[str]:
    """The values that nothing consumes, but for those of savers, initializers, updates and loose ends."""
    graph = model.meta.graph_def
    excluded = running.nodes_that_run(graph, lambda op: running.NOT_RUN.search(op) or _WRITES.search(op))
    consumers: dict[str, list[str]] = {name: [] for name in model.nodes}
    for node in graph.node:
        for name in node.input:
            consumers[running.node_name(name)].append(node.name)
    pending = list(excluded)
    while pending:
        more = set(consumers[pending.pop()]) - excluded
        excluded |= more
        pending += more
    outputs = []
    for name, node in model.nodes.items():
        is_loose = re.fullmatch(r"Placeholder|Variable(V2)?|\w*Initialized\w*|(Ref)?(Switch|Exit|Enter)", node.op)
        if not consumers[name] and name not in excluded and not is_loose:
            tensors = model.graph.get_operation_by_name(name).outputs[: 1 if "BatchNorm" in node.op else None]
            outputs += [t.name for t in tensors if t.dtype.is_numpy_compatible and model.graph.is_fetchable(t)]
    return outputs


class Comparison:
    def __init__(self, request: dict[str, Any], given: dict[str, Any], announce: Callable[[int, int], None]) -> None:
        self._request = request
        self._given = given
        self._announce = announce
        self._names: list[str] = [model["path"] for model in request["models"]]
        self._flavours = values.WELL_SCALED if request["approximate"] else values.ALL
        self.notes: list[str] = []

    def _tolerance(self, expected: Any) -> float:
        return comparison.tolerance_for(expected) if self._request["approximate"] else 0

    def compare(self, metas: list[Any]) -> Iterator[Finding]:
        first, second = (meta.graph_def for meta in metas)
        results = [[node.input[0] for node in graph.node if node.op == "_Retval"] for graph in (first, second)]
        fetch = self._request["fetch"]
        for name in [*fetch, *self._request["feed"]]:
            if not any(node.name == running.node_name(name) for node in first.node):
                raise LookupError(f"{self._names[0]} has no node '{running.node_name(name)}'")
        if fetch and all(pipelines.element_spec(first, name) for name in fetch):
            results = [fetch, fetch]
        if results[0] and all(pipelines.element_spec(first, name) for name in results[0]):
            if len(results[0]) != len(results[1]):
                yield _differing("the dataset", f"{self._names[1]} does not return it")
            for pair in zip(*results, strict=False):
                yield self._compare_datasets([first, second], pair)
        else:
            yield from self._compare_graphs(*(self._load(side, meta) for side, meta in enumerate(metas)))

    def _load(self, side: int, meta: Any) -> Loaded:
        self._announce(side, 0)
        models = self._request["models"]
        # A lone graph that came from a checkpoint's is given the same values.
        checkpoint = models[side]["checkpoint"] or models[1 - side]["checkpoint"]
        try:
            return Loaded(meta, models[side]["folder"], checkpoint)
        except (tf.errors.OpError, ValueError) as failure:
            raise LookupError(f"TensorFlow cannot load {self._names[side]}: {spelling.error(failure)}") from failure

    def _compare_datasets(self, graphs: list[Any], tensors: tuple[str, ...]) -> Finding:
        what = f"dataset {running.node_name(tensors[0])}"
        spec = pipelines.element_spec(graphs[0], tensors[0])
        feed = {running.tensor_name(name): value for name, value in self._given.items()}

        def read(side: int) -> list[Any]:
            self._announce(side, 0)
            running.seed_random_ops(graphs[side])
            return pipelines.read(graphs[side], tensors[side], spec, feed, _MOST_ELEMENTS)

        if any(part.dtype == tf.variant for part in spec or ()):
            return _unchecked(what, "its elements are sparse, ragged or nested")
        expected = read(0)
        if not comparison.is_evidence(expected):
            return _unchecked(what, f"{self._names[0]} gives {spelling.spell(expected)}")
        actual = read(1)
        found = pipelines.first_difference(expected, actual, comparison.TOLERANCE * self._request["approximate"])
        if not found:
            return {"what": f"{what}, {len(expected)} elements", "runs": 1}
        if pipelines.unseeded_stages(graphs[0]):
            return _unchecked(what, f"{found[1]}, but a stage with no seed leaves the order open; give it one")
        if comparison.difference(expected, read(0)):
            return _unchecked(what, f"{self._names[0]} gives other elements each time")
        return _differing(what, found[1], expected[found[0] :][:3], actual[found[0] :][:3])

    def _compare_graphs(self, first: Loaded, second: Loaded) -> Iterator[Finding]:
        if first.has_variables and not first.restored:
            self.notes.append(f"{self._names[0]} comes with no checkpoint, so its variables got seeded values")
        if first.signatures and second.signatures and not self._request["fetch"]:
            for name, signature in first.signatures.items():
                if name not in second.signatures:
                    yield _differing(f"signature {name}", f"{self._names[1]} lacks it")
                else:
                    yield from self._run_signature(name, first, second, [signature, second.signatures[name]])
        else:
            wanted = self._request["fetch"] or _likely_outputs(first)
            hint = "" if self._request["fetch"] else "; if it was cut, name its outputs with --fetch"
            lacking = [name for name in wanted if running.node_name(name) not in second.nodes]
            yield from (_differing(name, f"{self._names[1]} lacks it{hint}") for name in lacking)
            outputs = {name: (name, name) for name in wanted if name not in lacking}
            yield from self._run_together_or_apart(first, second, outputs) if outputs else ()
        expected, actual = first.variables(), second.variables()
        for name in sorted(expected.keys() & actual.keys()):
            if how := comparison.difference(expected[name], actual[name], self._tolerance(expected[name])):
                yield _differing(f"variable {name}", how, expected[name], actual[name])

    def _run_signature(self, name: str, first: Loaded, second: Loaded, signatures: list[Any]) -> Iterator[Finding]:
        inputs = [loading.components(signature.inputs) for signature in signatures]
        outputs = [loading.components(signature.outputs) for signature in signatures]
        if inputs[0].keys() != inputs[1].keys() or outputs[0].keys() - outputs[1].keys():
            yield _differing(f"signature {name}", "its inputs or outputs differ")
            return
        step = Step({}, {f"{name}: {key}": (tensor, outputs[1][key]) for key, tensor in outputs[0].items()})
        step.inputs = {
            key: (running.tensor_name(t), running.tensor_name(inputs[1][key])) for key, t in inputs[0].items()
        }
        step.inputs |= self._inputs(first, second, list(outputs[0].values()), [t for t, _ in step.inputs.values()])
        yield from self._run(first, second, step)

    def _inputs(self, first: Loaded, second: Loaded, outputs: list[str], fed: list[str]) -> dict[str, Any]:
        """The tensors of --feed, and the placeholders that the outputs need, besides those already `fed`."""
        named = [running.tensor_name(name) for name in self._request["feed"]]
        needed = first.upstream(outputs, [*fed, *named, *first.assets])
        given = {running.node_name(name) for name in self._given}
        named += [f"{name}:0" for name in sorted(needed) if first.nodes[name].op == "Placeholder" or name in given]

        def counterpart(tensor: str) -> str | None:
            if (cut := tensor.replace(":", "_")) in second.nodes and cut not in first.nodes:
                return f"{cut}:0"
            return tensor if running.node_name(tensor) in second.nodes else None

        return {tensor.removesuffix(":0"): (tensor, counterpart(tensor)) for tensor in named if tensor not in fed}

    def _run_together_or_apart(self, first: Loaded, second: Loaded, outputs: dict[str, Any]) -> Iterator[Finding]:
        """So that an output which cannot be computed does not keep the rest from being compared."""
        findings = self._run(first, second, Step(self._inputs(first, second, list(outputs), []), outputs))
        if len(outputs) == 1 or any(finding.get("runs") != 0 for finding in findings):
            yield from findings
            return
        items = list(outputs.items())
        for half in (items[: len(items) // 2], items[len(items) // 2 :]):
            yield from self._run_together_or_apart(first, second, dict(half))

    def _values(self, models: list[Loaded], step: Step, sizes: tuple[int, int], run: int) -> dict[str, Any]:
        rng = np.random.default_rng([self._request["seed"], run])
        feed = {}
        for label, names in step.inputs.items():
            tensors = [model.graph.get_tensor_by_name(name) for model, name in zip(models, names, strict=True) if name]
            if keys := [key for key in (label, names[0], names[0].removesuffix(":0")) if key in self._given]:
                feed[label] = self._given[keys[0]]
                continue
            dtype, shape = tensors[0].dtype.base_dtype, tensors[0].shape if tensors[0].shape else tensors[-1].shape
            if not values.can_draw(dtype):
                raise ValueError(f"no values can be made up for {label}, of dtype {dtype.name}")
            declared: list[Any] = shape.as_list() if shape else [None] * (_SIZES.index(sizes) % 3)
            dims = [sizes[axis > 0] if dim is None else dim for axis, dim in enumerate(declared)]
            # Integers are mostly indices, and strings encoded data, so that only the plainest are valid.
            is_plain = not comparison.is_inexact(np.dtype(dtype.as_numpy_dtype)) and run % 4 != 3
            flavour = values.Flavour.POSITIVE if is_plain else self._flavours[run % len(self._flavours)]
            parsers = [op for op in tensors[0].consumers() if op.type in ("ParseExample", "ParseExampleV2")]
            is_parsed = parsers and dtype == tf.string
            feed[label] = (
                values.examples(rng, parsers[0], dims) if is_parsed else values.draw(rng, dtype, dims, flavour)
            )
        return feed

    def _fetch(self, side: int, model: Loaded, step: Step, feed: dict[str, Any]) -> dict[str, Any] | Exception:
        self._announce(side, 0)
        fed = {names[side]: feed[label] for label, names in step.inputs.items() if names[side]}
        try:
            return model.session.run({label: _target(model, names[side]) for label, names in step.outputs.items()}, fed)
        except (tf.errors.OpError, ValueError, KeyError) as failure:
            return failure

    def _run(self, first: Loaded, second: Loaded, step: Step) -> list[Finding]:
        findings = {label: _unchecked(label, "it is always empty or NaN") for label in step.outputs}
        guesses, run, has_run = list(_SIZES), 0, False
        while guesses and run < (self._request["runs"] if step.inputs.keys() - self._given.keys() else 1):
            try:
                feed = self._values([first, second], step, guesses[0], run)
            except (ValueError, KeyError) as failure:
                return [_unchecked(label, spelling.error(failure)) for label in step.outputs]
            # The second runs even if the first fails, so that their variables and random ops stay in step.
            expected, actual = self._fetch(0, first, step, feed), self._fetch(1, second, step, feed)
            if isinstance(expected, Exception) and not has_run:
                obstacle = f"{self._names[0]} fails; give it real inputs with --inputs: {spelling.error(expected)}"
                findings = findings if guesses != _SIZES else {label: _unchecked(label, obstacle) for label in findings}
                guesses.pop(0)
                continue
            run, has_run = run + 1, True
            if isinstance(expected, Exception):
                continue
            for label, one in expected.items():
                self._record(findings, label, one, actual if isinstance(actual, Exception) else actual[label], first)
            if wrong := [finding for finding in findings.values() if "difference" in finding]:
                wrong[0]["inputs"] = [f"input {label}: {spelling.spell(value)}" for label, value in feed.items()]
                break
        return list(findings.values())

    def _record(self, findings: dict[str, Finding], label: str, expected: Any, actual: Any, first: Loaded) -> None:
        if isinstance(actual, Exception):
            findings[label] = _differing(label, f"{self._names[1]} fails", [] if expected is None else expected, actual)
        elif expected is None:  # An op that is run for its effect on the variables.
            findings[label]["runs"] += first.has_variables
        elif how := comparison.difference(expected, actual, self._tolerance(expected)):
            findings[label] = _differing(label, how, expected, actual)
        else:
            findings[label]["runs"] += comparison.is_evidence(expected)


def _read_inputs(archive: bytes) -> dict[str, Any]:
    try:
        arrays = dict(np.load(io.BytesIO(archive))) if archive else {}
    except (ValueError, TypeError, OSError) as failure:
        raise LookupError("--inputs needs arrays of numbers or bytes, as numpy.savez writes them") from failure
    return {name: array.astype(object) if array.dtype.kind in "SU" else array for name, array in arrays.items()}


def compare(
    request: dict[str, Any], blobs: list[bytes], kernels: Kernels, announce: Callable[[int, int], None]
) -> dict[str, Any]:
    """`blobs` are the two models, the file of --inputs, and then OpLists."""
    first, second = (
        loading.meta_graphs(model["container"], blobs[side]) for side, model in enumerate(request["models"])
    )
    given = _read_inputs(blobs[2])
    known = {node.name for meta in first for node in meta.graph_def.node}
    known |= {key for meta in first for each in meta.signature_def.values() for key in loading.components(each.inputs)}
    if unknown := [name for name in given if running.node_name(name) not in known]:
        raise LookupError(f"--inputs has '{unknown[0]}', which is no input of {request['models'][0]['path']}")
    for meta in [*first, *second]:
        kernels.supply(meta.graph_def, blobs[3:])
    comparing = Comparison(request, given, announce)
    findings = []
    for meta in first:
        tags = sorted(meta.meta_info_def.tags)
        others = [each for each in second if sorted(each.meta_info_def.tags) == tags or len(first + second) == 2]
        found = (
            list(comparing.compare([meta, others[0]])) if others else [_differing("the graph", "one model lacks it")]
        )
        for finding in found or [_unchecked("the graph", "it has no output to compare; name one with --fetch")]:
            findings.append(finding | {"what": f"[{','.join(tags)}] " * (len(first) > 1) + finding["what"]})
    return {"findings": findings, "notes": comparing.notes}
