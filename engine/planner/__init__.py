"""The planner: which tiles of which frames get how many samples."""
