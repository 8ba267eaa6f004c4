"""What runs inside Blender. The engine imports `messages` from here, so this imports nothing."""


def register() -> None:
    from . import extension

    extension.register()


def unregister() -> None:
    from . import extension

    extension.unregister()
