"""The engine: job, conductor, planner, fill, networks, report and command line."""

import time

# The command's wall time counts from here, so that it includes the imports.
STARTED = time.perf_counter()
