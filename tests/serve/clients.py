"""Clients of `python -m openatc.serve`. test_serve.py runs them in a folder that has net.onnx."""

import ipaddress
import json
import os
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import grpc
import ml_dtypes
import numpy as np
import psutil
import pytest
import tritonclient.grpc
import tritonclient.http
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

import openatc

PLUGIN = Path(__file__).with_name("triple.py")
INFER = "/v2/models/net/infer"
FOREVER = np.array(2**60)
FLOATS = {"float16": np.float16, "float": np.float32, "double": np.float64}
VECTORS = {
    "bool": np.array([True, False, False]),
    **{
        name: np.array([np.iinfo(name).min, np.iinfo(name).max, 1], name)
        for name in (f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
    },
    **{name: np.array([0.1, -np.inf, np.nan, 1e-7], t) for name, t in FLOATS.items()},
    "bfloat16": np.array([1.5, -3e38, 0], ml_dtypes.bfloat16),
    "string": np.array([b"", "café".encode(), b"a\0", b"\xff\xfe"], object),
}
FEEDS = {f"in_{name}": vector for name, vector in VECTORS.items()}
FEEDS |= {"x": np.array([[1, 2], [3, 4]], np.float32), "turns": np.array(4)}
both_protocols = pytest.mark.parametrize("protocol", ["http", "grpc"])


class Server:
    def __init__(self, *flags):
        self.command = [sys.executable, "-m", "openatc.serve", "net.om", f"--library={PLUGIN}"]
        command = [*self.command, "--port=0", "--threads=1", "--max_request_mb=1", *flags]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        ports = re.findall(r":(\d+)", self.process.stdout.readline())
        self.ports = dict(zip(["http", "grpc"], map(int, ports), strict=True))

    def close(self):
        self.process.terminate()
        assert self.process.wait(60) == 0

    def client(self, protocol):
        module = getattr(tritonclient, protocol)
        return closing(module.InferenceServerClient(f"127.0.0.1:{self.ports[protocol]}"))

    def infer(self, protocol, model="net", options=None, **changes):
        with self.client(protocol) as client:
            return client.infer(model, inputs_of(protocol, **changes), **(options or {}))

    def http(self, path, body=None, headers=None):
        with closing(HTTPConnection("127.0.0.1", self.ports["http"])) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()

    def metric(self, name):
        found = re.search(rf"^{re.escape(name)} (.*)", self.http("/metrics")[1], re.MULTILINE)
        return float(found[1]) if found else 0

    def wait_for_runs(self, count):
        end = time.monotonic() + 30
        while self.metric('openatc_runs{model_name="net"}') != count:
            assert time.monotonic() < end
            time.sleep(0.02)

    def start_endless_request(self):
        body, length = tritonclient.http.InferenceServerClient.generate_request_body(
            inputs_of("http", turns=FOREVER)
        )
        connection = HTTPConnection("127.0.0.1", self.ports["http"])
        connection.request("POST", INFER, body, {"Inference-Header-Content-Length": length})
        return connection

    def assert_answers(self):
        for protocol in self.ports:
            assert self.infer(protocol).as_numpy("y").tolist() == [[3, 6], [9, 12]]


def inputs_of(protocol, as_json=(), **changes):
    inputs = []
    for name, array in (FEEDS | changes).items():
        if array is not None:
            kind = np_to_triton_dtype(array.dtype)
            inputs.append(getattr(tritonclient, protocol).InferInput(name, array.shape, kind))
            inputs[-1].set_data_from_numpy(array, *([False] if name in as_json else []))
    return inputs


def assert_reversed(result, vectors):
    for name, vector in vectors.items():
        found = result.as_numpy(f"out_{name}")
        assert found.dtype == vector.dtype
        np.testing.assert_array_equal(found, vector[::-1])


@pytest.fixture(scope="module")
def server():
    openatc.plugin_manager.load_library(PLUGIN)
    openatc.compile("net.onnx", "net.om")
    with closing(Server()) as server:
        yield server


def test_listens_only_on_loopback(server):
    sockets = psutil.Process(server.process.pid).connections("inet")
    addresses = [one.laddr for one in sockets if one.status == psutil.CONN_LISTEN]
    assert sorted(port for _, port in addresses) == sorted(server.ports.values())
    for host, _ in addresses:
        assert ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback


@both_protocols
def test_health_and_metadata(server, protocol):
    with server.client(protocol) as client:
        assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("net")
        as_json = {"as_json": True} if protocol == "grpc" else {}
        assert client.get_server_metadata(**as_json)["version"] == openatc.__version__
        x = client.get_model_metadata("net", **as_json)["inputs"][-2]
        assert (x["name"], x["datatype"], list(map(int, x["shape"]))) == ("x", "FP32", [-1, 2])
        with pytest.raises(InferenceServerException):
            client.unload_model("net")
    server.assert_answers()


@both_protocols
def test_every_type_as_binary(server, protocol):
    result = server.infer(protocol)
    assert_reversed(result, VECTORS)
    assert result.as_numpy("y").tolist() == [[3, 6], [9, 12]]
    assert result.as_numpy("count") == 6
    empty = server.infer(protocol, **{f"in_{name}": v[:0] for name, v in VECTORS.items()})
    assert all(empty.as_numpy(f"out_{name}").shape == (0,) for name in VECTORS)


def test_every_type_as_json(server):
    vectors = {name: v for name, v in VECTORS.items() if name != "bfloat16"}  # as the client allows
    strings = vectors.pop("string")[:3]
    names = [*vectors, "string"]
    outputs = [tritonclient.http.InferRequestedOutput(f"out_{n}", False) for n in reversed(names)]
    options = {"outputs": outputs, "request_id": "42"}
    as_json = [f"in_{name}" for name in names]
    result = server.infer("http", options=options, as_json=as_json, in_string=strings)
    assert_reversed(result, vectors)
    assert result.as_numpy("out_string").tolist() == ["a\0", "café", ""]
    assert result.as_numpy("y") is None and result.get_response()["id"] == "42"


def test_typed_contents_of_grpc(server):
    fields = {"bool": "bool", "int64": "int64", "uint64": "uint64", "object": "bytes"}
    fields |= {"float32": "fp32", "float64": "fp64"}
    fields |= {f"{sign}int{bits}": f"{sign}int" for sign in ("", "u") for bits in (8, 16, 32)}
    vectors = {name: v for name, v in VECTORS.items() if v.dtype.name in fields}
    request = service_pb2.ModelInferRequest(model_name="net")
    for name, array in FEEDS.items():
        tensor = request.inputs.add(name=name, datatype=np_to_triton_dtype(array.dtype), shape=[0])
        if field := fields.get(array.dtype.name):  # 16-bit floats have none, and stay empty
            tensor.shape[:] = array.shape
            getattr(tensor.contents, f"{field}_contents").extend(array.ravel().tolist())
    with grpc.insecure_channel(f"127.0.0.1:{server.ports['grpc']}") as channel:
        infer = service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer
        assert_reversed(tritonclient.grpc.InferResult(infer(request)), vectors)
        request.inputs[1].contents.int_contents[0] = 300
        with pytest.raises(grpc.RpcError, match="INT8 cannot hold"):
            infer(request)


@both_protocols
@pytest.mark.parametrize(
    ("changes", "statuses", "phrase"),
    [
        ({"x": None}, "400 INVALID_ARGUMENT", '"x"'),
        ({"z" * 20000: FOREVER}, "400 INVALID_ARGUMENT", "zzz"),
        ({"x": np.zeros((1, 3), np.float32)}, "400 INVALID_ARGUMENT", "[1,3]"),
        ({"x": np.zeros((1, 2))}, "400 INVALID_ARGUMENT", "f64"),
        ({"x": np.full((1, 2), 13, np.float32)}, "500 INTERNAL", "an unlucky number"),
        ({"x": np.zeros((2**20, 2), np.float32)}, "413 RESOURCE_EXHAUSTED", "1048576"),
        ({"model": "other"}, "404 NOT_FOUND", "other"),
        ({"options": {"sequence_id": 7}}, "400 INVALID_ARGUMENT", "sequence_id"),
    ],
)
def test_a_bad_request_gets_its_error(server, protocol, changes, statuses, phrase):
    with pytest.raises(InferenceServerException) as caught:
        server.infer(protocol, **changes)
    assert caught.value.status().removeprefix("StatusCode.") in statuses.split()
    assert phrase in caught.value.message()
    server.assert_answers()


def one_input(**fields):
    return json.dumps({"inputs": [{"name": "x", "datatype": "INT8", "shape": [2], **fields}]})


@pytest.mark.parametrize(
    ("body", "phrase"),
    [
        ("", "not JSON"),
        pytest.param("[" * 100000, "not JSON", id="deep"),
        ("[]", "JSON object"),
        (one_input(), "neither binary data"),
        (one_input(data=[1]), "needs 2"),
        (one_input(data=[1, 1.5]), "has a float"),
        (one_input(data=[1, None], datatype="FP32"), "no FP32"),
        (one_input(data=[1, 128]), "cannot hold"),
        (one_input(data=[1, 2], shape=[-1]), "none negative"),
        (one_input(data=[1, 2], shape=[2**40, 2**40]), "2 elements"),
        (one_input(data=[1, 2], datatype="FP8"), "none of BOOL"),
        (one_input(data=[1, 2], name="\ud800"), "surrogates"),
        (one_input(parameters={"binary_data_size": 2}), "claims 2 bytes"),
    ],
)
def test_malformed_json(server, body, phrase):
    status, text = server.http(INFER, body)
    assert status == 400 and phrase in json.loads(text)["error"]


def test_an_oversized_body_of_unstated_length(server):
    assert server.http(INFER, (b" " * 2**16 for _ in range(40)))[0] == 413


def test_an_abandoned_run_stops(server):
    with closing(server.start_endless_request()), server.client("grpc") as client:
        call = client.async_infer("net", inputs_of("grpc", turns=FOREVER), lambda result, error: 0)
        server.wait_for_runs(2)
        server.assert_answers()
        call.cancel()
        server.wait_for_runs(1)
    server.wait_for_runs(0)
    for protocol in server.ports:
        name = f'openatc_requests_total{{outcome="abandoned",protocol="{protocol}"}}'
        assert server.metric(name) == 1


def test_the_limits_of_time_and_of_the_queue(server):
    with closing(Server("--timeout=2", "--concurrency=2", "--max_queue=0")) as strict:
        stalled = socket.create_connection(("127.0.0.1", strict.ports["http"]))
        stalled.sendall(f"POST {INFER} HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{{".encode())
        with (
            stalled,
            closing(strict.start_endless_request()) as endless,
            ThreadPoolExecutor() as pool,
        ):
            call = pool.submit(strict.infer, "grpc", turns=FOREVER)
            strict.wait_for_runs(2)
            assert strict.http(INFER, '{"inputs": []}')[0] == 503
            assert "limit of 2 seconds" in str(call.exception())
            assert endless.getresponse().status == 504
            assert stalled.recv(12) == b"HTTP/1.1 504"
        strict.wait_for_runs(0)
        strict.assert_answers()


def test_a_taken_port_is_refused(server):
    flags = ["--port=0", f"--grpc_port={server.ports['grpc']}"]
    result = subprocess.run(server.command + flags, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1 and "give another --grpc_port" in result.stderr


def test_eight_clients_leave_memory_flat(server):
    """Each request has 128 KB, so keeping them would show."""
    count = int(os.environ.get("OPENATC_SERVE_REQUESTS", 800)) // 16

    def work(number):
        protocol = ("http", "grpc")[number % 2]
        with server.client(protocol) as client:
            for turn in range(count):
                x = np.full((2**14, 2), 100 + number + 8 * turn, np.float32)
                result = client.infer("net", inputs_of(protocol, x=x))
                assert np.array_equal(result.as_numpy("y"), 3 * x)

    sizes = []
    for _ in range(2):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(8)))
        sizes.append(psutil.Process(server.process.pid).memory_info().rss / 2**20)
    print(f"MB after each half: {sizes}")
    assert sizes[1] - sizes[0] < 16
