"""The Python form of the layer in shrink_layer.cc."""

import numpy as np
from horizon_nn.custom.op_registration import op_implement_register, op_shape_infer_register


@op_implement_register("Shrink")
class Shrink:
    """Moves each value toward 0 by the threshold, and then scales it."""

    def __init__(self, threshold: float, gain: float) -> None:
        self._threshold, self._gain = threshold, gain

    def compute(self, x: np.ndarray) -> np.ndarray:
        return self._gain * (x - np.clip(x, -self._threshold, self._threshold))


@op_shape_infer_register("Shrink")
def shrink_shapes(input_shapes: list[list[int]]) -> list[list[int]]:
    return [input_shapes[0]]
