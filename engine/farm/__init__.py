"""Run a job as tasks under a farm's own scheduler."""
