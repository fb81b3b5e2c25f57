"""The constants that are still being tuned."""

import numpy as np

TUNE = np.zeros(64, np.float32)
TUNE[:15] = 20, 40, 0.05, 0.002, 200, 0.2, 0.02, 0.004, 0.03, 500, 40, 10, 4, 1, 60
TUNE[16:32] = [0.15] * 15 + [1]
TUNE[32:47] = 11, 15, 1.2, 10, 0.1, 30, 0.5, 4000, 0.5, 1500, 20, 40, 0, 20, 20
