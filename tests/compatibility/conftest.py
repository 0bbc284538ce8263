import pytest
from frozen_interface import RELEASES, FrozenInterface

from scripts import changelog


@pytest.fixture(scope="session", params=RELEASES, ids=lambda path: path.name)
def release(request):
    """The folder of what one release recorded."""
    return request.param


@pytest.fixture(scope="session")
def interface(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("interface")
    return FrozenInterface(release / "headers.tar.xz", folder, changelog.broken_names(release.name))


@pytest.fixture(scope="session")
def ge_package(interface):
    return interface.ge_package()
