"""OpenATC, through its Python package."""

from importlib import import_module
from typing import ClassVar

from bench.engines.engine import Engine
from bench.job import Job
from bench.tensors import Run


class OpenAtc(Engine):
    title = "OpenATC"
    package = "openatc"
    converts = True
    isa_environments: ClassVar = {isa: {"OPENATC_ISA": isa} for isa in ("avx2", "avx512")}

    def __init__(self) -> None:
        self._openatc = import_module("openatc")

    @classmethod
    def version(cls) -> str:
        # The package in build/ is not installed, so it has no metadata.
        return str(getattr(import_module("openatc"), "__version__", "from this checkout"))

    def convert(self, job: Job) -> None:
        if job.library is not None:
            import_module("openatc.plugin_manager").load_library(job.library)
        flags = {"precision": job.precision}
        if job.model.suffix == ".prototxt":
            flags["weight"] = str(job.model.with_suffix(".caffemodel"))
        if job.fixed_shapes or job.hinted:
            flags["input_shape" if job.fixed_shapes else "shape_hint"] = ";".join(
                f"{name}:{','.join(map(str, shape))}" for name, shape in job.shapes().items()
            )
        self._openatc.compile(str(job.model), str(job.scratch / "model.om"), **flags)

    def load(self, job: Job, threads: int) -> Run:
        run: Run = self._openatc.Model(str(job.scratch / "model.om"), threads=threads).run
        return run
