import pytest
from frozen_interface import RELEASES, FrozenInterface


@pytest.fixture(scope="session", params=RELEASES, ids=lambda path: path.name)
def release(request):
    """The folder of what one release recorded."""
    return request.param


@pytest.fixture(scope="session")
def interface(release, tmp_path_factory):
    return FrozenInterface(release / "headers.tar.xz", tmp_path_factory.mktemp("interface"))


@pytest.fixture(scope="session")
def ge_package(interface):
    return interface.ge_package()
