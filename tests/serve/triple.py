"""The plugin operator of the served model."""

import openatc


@openatc.operator
class Triple:
    def infer_shape(self, x):
        return x

    def compute(self, x):
        if (x == 13).any():
            raise ValueError("an unlucky number")
        return 3 * x
