"""Options of sessions and of runs. Each is honoured, cannot change a result, or is refused."""

import enum
import os
from dataclasses import dataclass, field

import openatc
from openatc.onnxruntime import _errors


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


DATA_FOLDER = "session.model_external_initializers_file_folder_path"
# How keys begin that tune threads, memory or logs, or that switch off one of ONNX Runtime's
# shortcuts. Any other may ask for different numbers, unless it is set to "0".
_HARMLESS_KEYS = (
    DATA_FOLDER,
    "disable_synchronize_execution_providers",
    "ep.cuda",
    "gpu_graph_id",
    "memory.",
    "mlas.disable_",
    "optimization.constant_folding_",
    "optimization.disable_",
    "session.allow_released_opsets_only",
    "session.disable_aot_function_inlining",
    "session.disable_prepacking",
    "session.disable_qdq_constant_folding",
    "session.disable_quant_qdq",
    "session.disable_double_qdq_remover",
    "session.dynamic_block_base",
    "session.force_spinning_stop",
    "session.graph_optimizations_loop_level",
    "session.inter_op.",
    "session.intra_op.",
    "session.intra_op_thread_affinities",
    "session.log_",
    "session.prepack.",
    "session.qdqisint8allowed",
    "session.use_device_allocator_for_initializers",
    "session.use_env_allocators",
    "session.use_ort_model_bytes_",
    "session.x64quantprecision",
)
_HARMLESS_ENTRIES = {("session.load_model_format", "ONNX"), ("session.save_model_format", "ONNX")}


def _checked(key: str, value: str) -> str:
    if not isinstance(key, str) or not isinstance(value, str):
        raise TypeError(f"a config entry is two strings, not {key!r} and {value!r}")
    if not (value == "0" or key.startswith(_HARMLESS_KEYS) or (key, value) in _HARMLESS_ENTRIES):
        _errors.refuse(f'the config entry {key}="{value}"', "leave it out")
    return value


def _entry(entries: dict[str, str], owner: str, key: str) -> str:
    if key not in entries:
        raise RuntimeError(f"{owner} does not have configuration with key: {key}")
    return entries[key]


@dataclass(slots=True, eq=False)
class SessionOptions:
    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict, repr=False)
    _sizes_by_name: dict[str, int] = field(default_factory=dict, repr=False)
    _sizes_by_denotation: dict[str, int] = field(default_factory=dict, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = _checked(key, value)

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, "SessionOptions", key)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._sizes_by_name[name] = int(size)

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        self._sizes_by_denotation[denotation.lower()] = int(size)

    def register_custom_ops_library(self, path: str | os.PathLike[str]) -> None:
        """Its operators serve every later session of this process."""
        try:
            openatc.plugin_manager.load_library(path)
        except (openatc.Error, OSError) as error:
            raise _errors.make(_errors.Fail, f"Failed to load library {path}: {error}") from error

    def has_providers(self) -> bool:
        return False

    def add_initializer(self, name: str, value: object) -> None:
        _errors.refuse("add_initializer", f'declare "{name}" as an input too, and feed it')

    def add_external_initializers(self, names: object, values: object) -> None:
        _errors.refuse("add_external_initializers", "save the weights beside the model")

    def add_external_initializers_from_files_in_memory(self, *files: object) -> None:
        _errors.refuse("external data in memory", "save the weights beside the model")


@dataclass(slots=True, eq=False)
class RunOptions:
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    _entries: dict[str, str] = field(default_factory=dict, repr=False)
    _token: openatc.CancelToken = field(default_factory=openatc.CancelToken, repr=False)

    @property
    def terminate(self) -> bool:
        """Setting it stops the runs that have these options, and fails later ones."""
        return self._token.cancelled

    @terminate.setter
    def terminate(self, value: bool) -> None:
        if value:
            self._token.cancel()
        elif self._token.cancelled:
            self._token = openatc.CancelToken()

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = _checked(key, value)

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, "RunOptions", key)

    def add_active_adapter(self, adapter: object) -> None:
        _errors.refuse("add_active_adapter", "feed the adapter's weights as inputs")
