"""The releases of the Python stormlog package that judge our telemetry and write our imports."""

from harness import prefix
from scenarios import VARIABLES

PEERS = ["peer-old", "peer"]
# What the package needs beside PyTorch's own environment.
BORROWED = ("stormlog", "psutil", "pandas", "scipy", "dateutil")


def peer_variables(work, env):
    """Lets PyTorch's environment import that release."""
    (packages,) = prefix(env).glob("lib/python3*/site-packages")
    (work.path / "packages").mkdir()
    for package in packages.iterdir():
        if package.name.startswith(BORROWED):
            (work.path / "packages" / package.name).symlink_to(package)
    return VARIABLES | {"PYTHONPATH": work.path / "packages"}
