"""Sub-pixel motion from pictures alone, for what Cycles' vectors miss."""

from engine.motion.tracking import refine

__all__ = ["refine"]
