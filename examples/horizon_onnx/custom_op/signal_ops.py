"""The Python forms of the layers in layers.cc."""

import numpy as np
from horizon_nn.custom.op_registration import op_implement_register


@op_implement_register("Blend")
class Blend:
    def __init__(self, weight: float) -> None:
        self._weight = weight

    def compute(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return a + self._weight * (b - a)


@op_implement_register("SplitSign")
class SplitSign:
    def compute(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.maximum(x, 0), np.maximum(-x, 0)
