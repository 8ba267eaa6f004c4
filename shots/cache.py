"""Where clips, checkpoints and reference renders are kept."""

from platformdirs import user_cache_path

CACHE = user_cache_path("inbetween")
