"""Requests and responses of inference, in both protocols.

KServe's own pass binary tensors through lists of Python numbers, and lose NaN and some types.
"""

import json
from typing import Any

import numpy as np
from kserve import InferOutput, InferRequest, InferResponse
from kserve.errors import InvalidInput
from kserve.protocol.grpc import grpc_predict_v2_pb2 as pb
from kserve.protocol.infer_type import RequestedOutput, get_content, to_grpc_parameters
from kserve.protocol.infer_type import to_http_parameters as to_dict
from numpy.typing import NDArray

from openatc.serve._tensors import DTYPES, Input, to_list, to_raw

_JSON_NAMES = {str: "a string", list: "a list", dict: "an object", int: "a whole number"}
_REQUIRED = object()


def _field(owner: Any, key: str, kind: type, place: str, default: Any = _REQUIRED) -> Any:
    if not isinstance(owner, dict):
        raise InvalidInput(f"{place} must be a JSON object")
    value = owner.get(key)
    if value is None and default is not _REQUIRED:
        return default
    if type(value) is not kind:
        raise InvalidInput(f'{place} needs "{key}", as {_JSON_NAMES[kind]}')
    return value


def from_http(model_name: str, body: bytearray, json_length: str | None) -> InferRequest:
    """`json_length` is the header that says where the binary tensors start."""
    try:
        offset = len(body) if json_length is None else int(json_length)
    except ValueError:
        offset = -1
    if not 0 <= offset <= len(body):
        raise InvalidInput(f"Inference-Header-Content-Length must be between 0 and {len(body)}")
    try:
        request = json.loads(body[:offset])
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the request is not JSON: {error}") from None
    inputs = []
    for item in _field(request, "inputs", list, "the request"):
        name = _field(item, "name", str, "an input")
        place = f'input "{name}"'
        parameters = _field(item, "parameters", dict, place, {})
        shape, datatype = _field(item, "shape", list, place), _field(item, "datatype", str, place)
        tensor = Input(name, shape, datatype, item.get("data"), parameters)
        size = _field(parameters, "binary_data_size", int, place, None)
        if size is not None:
            if tensor.data is not None:
                raise InvalidInput(f'{place} has both "data" and binary data')
            if not 0 <= size <= len(body) - offset:
                raise InvalidInput(
                    f"{place} claims {size} bytes, and {len(body) - offset} are left"
                )
            tensor._raw_data = memoryview(body)[offset : offset + size]
            offset += size
        inputs.append(tensor)
    if offset != len(body):
        raise InvalidInput(f"the last {len(body) - offset} bytes belong to no input")
    outputs = [
        RequestedOutput(
            _field(item, "name", str, "an output"),
            _field(item, "parameters", dict, "an output", {}),
        )
        for item in _field(request, "outputs", list, "the request", [])
    ]
    return InferRequest(
        model_name,
        inputs,
        request_id=_field(request, "id", str, "the request", None),
        parameters=_field(request, "parameters", dict, "the request", {}),
        request_outputs=outputs,
    )


def from_grpc(request: Any) -> InferRequest:
    inputs = []
    for item in request.inputs:
        tensor = Input(item.name, list(item.shape), item.datatype, None, to_dict(item.parameters))
        if not request.raw_input_contents and tensor.datatype in DTYPES:
            has_field = tensor.datatype not in ("FP16", "BF16")
            if not has_field and 0 not in item.shape:
                raise InvalidInput(f'input "{item.name}": send it in raw_input_contents')
            tensor.data = get_content(tensor.datatype, item.contents) if has_field else []
        inputs.append(tensor)
    return InferRequest(
        request.model_name,
        inputs,
        request_id=request.id,
        raw_inputs=request.raw_input_contents,
        from_grpc=True,
        parameters=to_dict(request.parameters),
        request_outputs=[RequestedOutput(o.name, to_dict(o.parameters)) for o in request.outputs],
    )


def _array(output: InferOutput) -> NDArray[Any]:
    return output.data if isinstance(output.data, np.ndarray) else output.as_numpy()


def _header(output: InferOutput) -> dict[str, Any]:
    return {"name": output.name, "datatype": output.datatype, "shape": list(output.shape)}


class Response(InferResponse):
    def __init__(self, request: InferRequest, outputs: list[InferOutput]) -> None:
        super().__init__(request.id or "", request.model_name, outputs)
        self._is_binary = bool(request.use_binary_outputs)
        self._choices = {
            output.name: output.binary_data for output in request.request_outputs or ()
        }

    def to_rest(self) -> tuple[bytes | dict[str, Any], int | None]:
        outputs, raws = [], []
        for output in self.outputs:
            item = _header(output)
            choice = self._choices.get(output.name)
            if self._is_binary if choice is None else choice:
                raws.append(to_raw(_array(output)))
                item["parameters"] = {"binary_data_size": len(raws[-1])}
            else:
                item["data"] = to_list(_array(output), output.name)
            outputs.append(item)
        response = {"id": self.id, "model_name": self.model_name, "outputs": outputs}
        if self.parameters:
            response["parameters"] = self.parameters
        if not raws:
            return response, None
        text = json.dumps(response).encode()
        return b"".join([text, *raws]), len(text)

    def to_grpc(self) -> Any:
        return pb.ModelInferResponse(
            id=self.id,
            model_name=self.model_name,
            parameters=to_grpc_parameters(self.parameters or {}),
            outputs=map(_header, self.outputs),
            raw_output_contents=[to_raw(_array(output)) for output in self.outputs],
        )
