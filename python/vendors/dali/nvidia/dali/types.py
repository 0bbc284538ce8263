"""Element types, for arguments such as `dtype`. Each is NumPy's."""

import numpy as np

UINT8, UINT16, UINT32, UINT64 = np.uint8, np.uint16, np.uint32, np.uint64
INT8, INT16, INT32, INT64 = np.int8, np.int16, np.int32, np.int64
FLOAT16, FLOAT, FLOAT64, BOOL = np.float16, np.float32, np.float64, np.bool_

DALIDataType = type("DALIDataType", (), {k: v for k, v in globals().items() if k.isupper()})
