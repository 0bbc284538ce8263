"""NVIDIA's other packages, such as those that PyTorch needs, share this name and stay in reach."""

import pkgutil

__path__ = pkgutil.extend_path(__path__, __name__)
