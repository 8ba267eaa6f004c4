"""Fill: make a finished frame from key tiles and probes."""
