"""Path-trace rectangles of a frame, with their feature buffers, into EXR files."""

from contextlib import ExitStack
from typing import Any

import bpy

from .borrow import borrow
from .contents import animation_curves, frame_size, rendered_region
from .coverage import watching
from .keeping import keep_format


def isolate(undo: ExitStack, scene: Any, layer: Any) -> None:
    """Render one layer, with nothing after Cycles."""
    for other in scene.view_layers:
        borrow(undo, other, use=other == layer)
    # Switching this off drops what Cycles holds, which must not predate the vector pass.
    borrow(undo, scene.render, use_persistent_data=False)
    borrow(
        undo,
        scene.render,
        use_persistent_data=True,
        use_compositing=False,
        use_sequencer=False,
        use_stamp=False,
        use_crop_to_border=True,
    )


def add_features(undo: ExitStack, scene: Any, layer: Any, motion: bool) -> None:
    borrow(undo, scene.cycles, use_denoising=False)
    if not bpy.context.preferences.addons["cycles"].preferences.has_active_device():
        # Cycles would use the CPU anyway, but leave out the Render Time pass.
        borrow(undo, scene.cycles, device="CPU")
    borrow(undo, layer, use_pass_combined=True, use_pass_z=True, use_pass_vector=motion)
    borrow(undo, layer.cycles, denoising_store_passes=True, pass_render_time=True)
    borrow(undo, layer.cycles, pass_debug_sample_count=not motion)
    for kind in "diffuse", "glossy", "transmission":
        if any(getattr(layer, f"use_pass_{kind}_{way}") for way in ("direct", "indirect")):
            borrow(undo, layer, **{f"use_pass_{kind}_color": True})


def use_raw_format(undo: ExitStack, settings: Any) -> None:
    keep_format(undo, settings)
    borrow(
        undo,
        settings,
        media_type="MULTI_LAYER_IMAGE",
        color_depth="32",
        exr_codec="NONE",
        use_exr_interleave=True,
    )
    # An override stays on, because switching it on again would reset its view.
    if settings.color_management == "OVERRIDE":
        settings.linear_colorspace_settings.name = bpy.data.colorspace.working_space


def use_sampling(
    undo: ExitStack, scene: Any, samples: int, seed: int | None, adaptive: bool
) -> None:
    if seed is None:
        subset = {"use_sample_subset": True, "sample_subset_length": samples}
        borrow(undo, scene.cycles, use_adaptive_sampling=False, sample_offset=0, **subset)
        return
    for curve in animation_curves(scene):
        if curve.data_path == "cycles.seed":
            borrow(undo, curve, mute=True)
    borrow(
        undo,
        scene.cycles,
        samples=samples,
        use_layer_samples="IGNORE",
        use_adaptive_sampling=adaptive,
        seed=seed,
        use_animated_seed=False,
    )


def use_threshold(undo: ExitStack, scene: Any, threshold: float, fewest: int) -> None:
    # Cycles first looks at the noise on the next multiple of 16 above this.
    borrow(undo, scene.cycles, adaptive_threshold=threshold, adaptive_min_samples=fewest - 2)


def use_border(undo: ExitStack, scene: Any, rectangle: list[int]) -> None:
    (width, height), (left, top, _, _) = frame_size(scene), rendered_region(scene)
    x, y, across, down = left + rectangle[0], top + rectangle[1], *rectangle[2:]
    # Borders are float32 and get truncated, so aim a quarter into the pixel.
    borrow(
        undo,
        scene.render,
        use_border=True,
        border_min_x=(x + 0.25) / width,
        border_max_x=(x + across + 0.25) / width,
        border_min_y=(height - y - down + 0.25) / height,
        border_max_y=(height - y + 0.25) / height,
    )


def use_smaller_frame(undo: ExitStack, scene: Any, shrink: int) -> None:
    width, height = (side // shrink for side in frame_size(scene))
    borrow(undo, scene.render, resolution_x=width, resolution_y=height, resolution_percentage=100)
    # A wider footprint has more variance, and adaptive sampling would go on longer.
    borrow(undo, scene.cycles, filter_width=scene.cycles.filter_width / shrink)
    # Adaptive subdivision keeps its polygons, and what they cost.
    borrow(undo, scene.cycles, dicing_rate=scene.cycles.dicing_rate / shrink)


class Tracer:
    """Holds the scene in the state that probes and tiles need, until it is closed."""

    def __init__(self, scene: Any, layer: Any, motion: bool, stock: bool) -> None:
        """With `stock`, passes and denoising are the scene's own."""
        self.scene, self.purpose = scene, (layer, motion, stock)
        # If a setting is refused, the scene gets back those before it.
        with ExitStack() as undo:
            isolate(undo, scene, layer)
            if not stock:
                add_features(undo, scene, layer, motion)
            use_raw_format(undo, scene.render.image_settings)
            self.undo = undo.pop_all()

    def close(self) -> None:
        self.undo.close()

    def trace(
        self,
        frame: int,
        path: str,
        rectangle: list[int] | None,  # x, y, width, height, from the border's top left
        samples: int | None,  # None for the file's own sampling and seed
        seed: int | None,  # None for the first samples of the full render
        shrink: int,  # divides the frame's size
        adaptive: tuple[float, int] | None,  # a noise threshold, and the fewest samples
        collection: str | None,
    ) -> list[list[float]]:
        """Return the boxes that the collection's objects cover."""
        scene = self.scene
        if scene.frame_current != frame:
            scene.frame_set(frame)
        with ExitStack() as undo:
            if samples is not None:
                use_sampling(undo, scene, samples, seed, adaptive is not None)
            if adaptive:
                use_threshold(undo, scene, *adaptive)
            if rectangle is not None:
                use_border(undo, scene, rectangle)
            if shrink > 1:
                use_smaller_frame(undo, scene, shrink)
            # With persistent data, Cycles misses a new sample count without this.
            scene.update_tag()
            with watching(collection) as boxes:
                bpy.ops.render.render(scene=scene.name)
            result = next(image for image in bpy.data.images if image.type == "RENDER_RESULT")
            result.save_render(path, scene=scene)
        return list(boxes.values())
