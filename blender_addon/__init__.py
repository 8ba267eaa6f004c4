"""What runs inside Blender. The engine imports `messages` from here, so this imports nothing."""
