"""The other engines, each through the leanest calls of its Python package."""

import os
import shutil
import sys
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from bench.engines.engine import Engine
from bench.errors import BenchError
from bench.export.environment import export_program, run_tool
from bench.job import Job
from bench.tensors import Array, Run, Tensors


class OnnxRuntime(Engine):
    title = "ONNX Runtime"
    package = "onnxruntime"

    def __init__(self) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        self._ort = import_module("onnxruntime")
        self._ort.disable_telemetry_events()

    def load(self, job: Job, threads: int) -> Run:
        return self._session(job.model, self._options(job, threads))

    def _options(self, job: Job, threads: int) -> Any:
        options = self._ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        if job.library is not None:
            options.register_custom_ops_library(str(job.library))
        for dim, size in job.fixed_dims.items():
            options.add_free_dimension_override_by_name(dim, size)
        return options

    def _session(self, model: Path, options: Any) -> Run:
        session = self._ort.InferenceSession(str(model), options, ["CPUExecutionProvider"])
        return partial(session.run, [output.name for output in session.get_outputs()])


class LiteralOnnxRuntime(OnnxRuntime):
    """One operator at a time, which shows what a quantised file means."""

    title = "ONNX Runtime, unfused"

    def _options(self, job: Job, threads: int) -> Any:
        options = super()._options(job, threads)
        options.graph_optimization_level = self._ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        return options


class PreoptimisedOnnxRuntime(OnnxRuntime):
    """Its quickest start: a graph that it has already optimised, with the weights mapped."""

    title = "ONNX Runtime, pre-optimised"
    converts = True

    def convert(self, job: Job) -> None:
        options = self._options(job, threads=1)
        options.optimized_model_filepath = str(job.scratch / "optimised.onnx")
        options.add_session_config_entry(
            "session.optimized_model_external_initializers_file_name", "optimised.weights"
        )
        self._session(job.model, options)

    def load(self, job: Job, threads: int) -> Run:
        options = self._options(job, threads)
        options.graph_optimization_level = self._ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        return self._session(job.scratch / "optimised.onnx", options)


class OpenVino(Engine):
    title = "OpenVINO"
    package = "openvino"
    isa_environments: ClassVar = {
        "avx2": {"ONEDNN_MAX_CPU_ISA": "AVX2"},
        "avx512": {"ONEDNN_MAX_CPU_ISA": "AVX512_CORE_BF16"},
    }

    def __init__(self) -> None:
        # Importing OpenVINO reports to its makers unless this module cannot be imported.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        self._core = import_module("openvino").Core()
        self._core.get_versions("CPU")  # Loads the CPU plugin, which is no part of a model's load.

    def load(self, job: Job, threads: int) -> Run:
        model = self._core.read_model(str(job.model))
        if job.fixed_shapes:
            model.reshape(job.shapes())
        config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
        # Left alone, it chooses bfloat16 where the CPU has it. Beside int8 it may.
        if job.precision != "int8":
            config["INFERENCE_PRECISION_HINT"] = job.precision
        compiled = self._core.compile_model(model, "CPU", config)
        if compiled.get_property("INFERENCE_NUM_THREADS") < threads:
            # By default it leaves hyperthreads idle, which the other engines do not.
            compiled = self._core.compile_model(
                model, "CPU", config | {"ENABLE_HYPER_THREADING": True}
            )
        self._compiled = compiled
        infer = compiled.create_infer_request().infer
        return lambda inputs: list(infer(inputs, share_inputs=True, share_outputs=True).to_tuple())

    def arithmetic(self) -> str:
        layers = [op.get_rt_info() for op in self._compiled.get_runtime_model().get_ops()]
        return " ".join(
            layer["runtimePrecision"].astype(str)
            for layer in layers
            if layer["layerType"].astype(str) in ("Convolution", "FullyConnected")
        )


class Mnn(Engine):
    title = "MNN"
    package = "MNN"
    converts = True
    convolutional_only = True

    def __init__(self) -> None:
        self._mnn = import_module("MNN")

    def convert(self, job: Job) -> None:
        # The converter's library is called directly, because its command reports usage.
        script = "import sys, _tools; _tools.mnnconvert(sys.argv)"
        target = job.scratch / "model.mnn"
        arguments = ["-f", "ONNX", "--modelFile", str(job.model), "--MNNModel", str(target)]
        run_tool(sys.executable, "-c", script, *arguments)
        if not target.exists():
            raise BenchError("its converter wrote no model")

    def load(self, job: Job, threads: int) -> Run:
        mnn = self._mnn
        ((name, sample),) = job.inputs.items()
        interpreter = mnn.Interpreter(str(job.scratch / "model.mnn"))
        session = interpreter.createSession({"numThread": threads, "precision": "high"})
        source = interpreter.getSessionInput(session, name)
        interpreter.resizeTensor(source, sample.shape)
        interpreter.resizeSession(session)
        result = interpreter.getSessionOutput(session)

        def host_tensor(values: Array) -> Any:
            order = mnn.Tensor_DimensionType_Caffe
            return mnn.Tensor(values.shape, mnn.Halide_Type_Float, values, order)

        host_result = host_tensor(np.zeros(result.getShape(), np.float32))

        def run(inputs: Tensors) -> list[Array]:
            source.copyFrom(host_tensor(inputs[name]))
            interpreter.runSession(session)
            result.copyToHostTensor(host_result)
            return [host_result.getNumpyData()]

        return run


class Ncnn(Engine):
    title = "ncnn"
    package = "ncnn"
    converts = True
    convolutional_only = True

    def __init__(self) -> None:
        self._ncnn = import_module("ncnn")

    def convert(self, job: Job) -> None:
        # The converter needs the export environment, so its results are kept beside the model.
        param, weights = self._files(job)
        if param.exists():
            return
        (shape,) = job.shapes().values()
        (job.scratch / "net.onnx").symlink_to(job.model)  # It writes beside its input.
        shape_option = f"inputshape={shape}".replace(" ", "")
        run_tool(export_program("pnnx"), "net.onnx", shape_option, "fp16=0", folder=job.scratch)
        shutil.move(job.scratch / "net.ncnn.bin", weights)
        shutil.move(job.scratch / "net.ncnn.param", param)

    def load(self, job: Job, threads: int) -> Run:
        net = self._ncnn.Net()
        net.opt.num_threads = threads
        for narrow in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
            setattr(net.opt, f"use_{narrow}", False)
        param, weights = self._files(job)
        if net.load_param(str(param)) != 0 or net.load_model(str(weights)) != 0:
            raise BenchError(f"cannot load {param}; delete it to convert the model again")

        def run(inputs: Tensors) -> list[Array]:
            (image,) = inputs.values()
            with net.create_extractor() as extractor:
                extractor.input("in0", self._ncnn.Mat(image[0]))  # ncnn has no batch axis.
                return [np.array(extractor.extract("out0")[1])[None]]

        return run

    @staticmethod
    def _files(job: Job) -> tuple[Path, Path]:
        return job.model.with_suffix(".ncnn.param"), job.model.with_suffix(".ncnn.bin")
