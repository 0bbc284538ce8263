import pytest
from plugin_helpers import OPERATORS, PARSERS, Toolchain, make_package


@pytest.fixture(scope="session")
def toolchain(install_prefix, tmp_path_factory):
    return Toolchain(install_prefix, tmp_path_factory.mktemp("plugins"))


@pytest.fixture(scope="session")
def libraries(toolchain):
    return {OPERATORS: toolchain.build("operators.cc"), PARSERS: toolchain.build("parsers.cc")}


@pytest.fixture(scope="session")
def package(libraries, tmp_path_factory):
    return make_package(tmp_path_factory.mktemp("package"), libraries)


@pytest.fixture
def with_package(package, monkeypatch):
    """Puts the package on this process's search path."""
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(package))


@pytest.fixture
def probe_log(tmp_path, monkeypatch):
    """A function that returns the Probe's callbacks since it was last called."""
    path = tmp_path / "probe.log"
    path.touch()
    monkeypatch.setenv("PROBE_LOG", str(path))

    def take():
        lines = path.read_text().splitlines()
        path.write_text("")
        return lines

    return take
