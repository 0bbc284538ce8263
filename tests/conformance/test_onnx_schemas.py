"""Lists what the installed onnx package defines, and we lack. Run it first after an upgrade."""

import contextlib
import functools
import inspect
import re
import subprocess
from pathlib import Path

import onnx.defs
import pytest
from onnx import TensorProto, helper

import openatc
from onnx_cases import node_cases
from onnx_helpers import parse
from openatc import ops

SCHEMAS = [
    schema
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda s: s.since_version)
    if "training" not in schema.domain
]
NEWEST = {f"{schema.domain or 'ai.onnx'}::{schema.name}": schema for schema in SCHEMAS}
OPSETS = {schema.domain: schema.since_version for schema in SCHEMAS}
# The attributes that give an output its element type.
TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype", "output_type")
# ONNX lists every type for these, which interpolate or add. They are refused.
KNOWN_TO_LACK = {
    "ai.onnx::Col2Im": ["STRING", "COMPLEX64", "COMPLEX128"],
    "ai.onnx::GridSample": ["STRING", "COMPLEX64", "COMPLEX128"],
}


def test_no_operator_is_lacking_from_opset_7_on():
    table = subprocess.check_output(["opptool", "list"], text=True).split("\n\n")[0]
    rows = [line.replace(",", "").split() for line in table.splitlines()]
    first = {(domain, name): int(version) for domain, name, version, *_ in rows}
    lacking = [
        f"{schema.name}-{schema.since_version}"
        for schema in SCHEMAS
        if first.get((schema.domain or "ai.onnx", schema.name), 999)
        > max(schema.since_version, 1 if schema.domain else 7)
    ]
    assert not lacking, "\n".join(lacking)


def section(text, title):
    lines = text.partition(f"\n{title}\n")[2].split("\n\n")[0].splitlines()
    return dict(line.split(maxsplit=1) for line in lines)


def signature_differences(function, schema):
    if not function.__doc__.split("\n")[0].endswith("."):
        yield "has no description"
    marks = {"Single": "", "Optional": "optional", "Variadic": "any number"}
    for title, ports in [("Inputs", schema.inputs), ("Outputs", schema.outputs)]:
        texts = section(function.__doc__, title).values()
        shown = [max((m for m in marks.values() if text.endswith(m)), key=len) for text in texts]
        if shown != [marks[port.option.name] for port in ports]:
            yield f"should have the {title.lower()} {[port.name for port in ports]}"
    attributes = {
        name: attribute
        for name, attribute in schema.attributes.items()
        if attribute.type.name not in ("GRAPH", "SPARSE_TENSOR", "TYPE_PROTO")
    }
    ours = section(function.__doc__, "Attributes").keys()
    yield from (f"lacks the attribute {name}" for name in attributes.keys() - ours)
    yield from (f"has the surplus attribute {name}" for name in ours - attributes.keys())
    for name in ours & attributes.keys():
        theirs = attributes[name]
        default = inspect.signature(function).parameters[name].default
        has_default = theirs.default_value.type and theirs.type.name not in ("STRINGS", "FLOATS")
        if (default is inspect.Parameter.empty) != theirs.required or (
            has_default and helper.make_attribute(name, default) != theirs.default_value
        ):
            yield f"has another default for {name}"


def test_no_port_or_attribute_is_lacking():
    differences = []
    for name, schema in NEWEST.items():
        try:
            differences += [f"{name} {d}" for d in signature_differences(ops.find(name), schema)]
        except openatc.Error:
            differences.append(f"{name} is lacking")
    assert not differences, "\n".join(differences)


@functools.cache
def examples():
    """Models of one node, by operator: ONNX's cases, and ours where it has none that will do."""
    written = Path(__file__).with_name("schema_examples.txt").read_text().splitlines()
    models = [parse(line) for line in written if not line.startswith("#")]
    by_operator = {}
    for model in models + [case.model() for case in node_cases().values()]:
        if len(model.graph.node) == 1:
            by_operator.setdefault(model.graph.node[0].op_type, []).append(model)
    return by_operator


def element_types(constraint):
    names = {re.findall(r"\w+", text)[-1] for text in constraint.allowed_type_strs}
    return sorted(getattr(TensorProto, name.upper()) for name in names)


def set_element_type(value_type, element):
    kind = getattr(value_type, value_type.WhichOneof("value"))
    if value_type.HasField("tensor_type"):
        kind.elem_type = element
    else:
        set_element_type(
            kind.value_type if value_type.HasField("map_type") else kind.elem_type, element
        )


def retyped(example, schema, symbols, element):
    """The example at the newest opset, with `element` for `symbols`, if it has such ports."""
    model = helper.make_model(
        example.graph, opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()]
    )
    for info in model.graph.output:
        info.ClearField("type")
    (node,) = model.graph.node
    ports = [*schema.inputs, *schema.inputs[-1:] * len(node.input)]
    symbol_of = {name: port.type_str for name, port in zip(node.input, ports, strict=False)}
    for symbol in symbols:
        inputs = [info for info in model.graph.input if symbol_of.get(info.name) == symbol]
        for info in inputs:
            set_element_type(info.type, element)
        if all(port.type_str != symbol for port in schema.inputs):
            (name,) = (name for name in TYPE_ATTRIBUTES if name in schema.attributes)
            others = [attribute for attribute in node.attribute if attribute.name != name]
            node.ClearField("attribute")
            node.attribute.extend([*others, helper.make_attribute(name, element)])
        elif not inputs:
            return None
    return model


def chosen_constraints(schema):
    """Those that a model can choose, as opposed to those that follow from others."""
    symbols = {port.type_str for port in schema.inputs}
    if any(name in schema.attributes for name in TYPE_ATTRIBUTES):
        symbols.add(schema.outputs[0].type_str)
    return [c for c in schema.type_constraints if c.type_param_str in symbols]


def is_accepted(schema, symbol, element, folder):
    # Some symbols must agree, such as those of a sequence and of an item for it.
    partners = [c.type_param_str for c in chosen_constraints(schema) if element in element_types(c)]
    for example in examples()[schema.name]:
        for symbols in [symbol], partners:
            if model := retyped(example, schema, symbols, element):
                with contextlib.suppress(openatc.Error):
                    return bool(openatc.compile(model, folder / "model", optimize=False))
    return False


@pytest.mark.parametrize("name", NEWEST)
def test_no_type_is_lacking(name, tmp_path):
    schema = NEWEST[name]
    lacking = []
    for constraint in chosen_constraints(schema):
        assert schema.name in examples(), "schema_examples.txt needs a line for this operator"
        symbol = constraint.type_param_str
        for element in element_types(constraint):
            if not is_accepted(schema, symbol, element, tmp_path):
                lacking.append(TensorProto.DataType.Name(element))
    assert lacking == KNOWN_TO_LACK.get(name, []), f"{name} lacks {lacking}"
