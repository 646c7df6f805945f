"""Makes up for two ways in which Wine 8 differs from Windows."""

import _winapi
import time

TICK = 1 / 64  # seconds

del _winapi.CopyFile2  # Wine aborts in it, and shutil can do without
# Dask's scheduler waits to see the coarse ticks of Windows' clock.
time.time = lambda fine=time.time: fine() // TICK * TICK
