"""The engine: job, conductor, planner, fill, networks, report and command line."""

import os
import time

# The command's wall time counts from here, so that it includes the imports.
STARTED = time.perf_counter()
# Huge pages for torch on Linux. Faults on small ones took nearly half of a large frame's fill.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
