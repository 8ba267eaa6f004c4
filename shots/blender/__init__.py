"""Scripts that run in Blender's Python."""
