"""A small, quick set, built in Blender. Each test adds its own lines after these."""

import bpy

bpy.ops.wm.read_factory_settings(use_empty=True)
scene, layer = bpy.context.scene, bpy.context.view_layer
render, output = scene.render, scene.render.image_settings
render.engine, render.filepath, render.compositor_device = "CYCLES", "//out/####", "CPU"
render.resolution_x, render.resolution_y = 56, 36
scene.cycles.samples, scene.cycles.max_bounces, scene.frame_end = 128, 4, 4
scene.cycles.use_adaptive_sampling = False


def animate(owner, name, values):
    """Linear keys, from a dictionary by frame."""
    bpy.context.preferences.edit.keyframe_new_interpolation_type = "LINEAR"
    for frame, value in values.items():
        setattr(owner, name, value)
        owner.keyframe_insert(name, frame=frame)


def node(tree, kind, into=None, **inputs):
    """Inputs are values or sockets, by name with _ for a space."""
    made = tree.nodes.new(kind)
    for name, value in inputs.items():
        socket = made.inputs[name.replace("_", " ")]
        if isinstance(value, bpy.types.NodeSocket):
            tree.links.new(value, socket)
        else:
            socket.default_value = value
    if into is not None:
        tree.links.new(made.outputs[0], into)
    return made


def shader(thing):
    tree = thing.active_material.node_tree
    return tree, tree.nodes["Principled BSDF"].inputs


def add(shape, location, size=1, **inputs):
    getattr(bpy.ops.mesh, f"primitive_{shape}_add")(location=location)
    thing = bpy.context.object
    thing.scale, thing.active_material = [size] * 3, bpy.data.materials.new(shape)
    for name, value in inputs.items():
        shader(thing)[1][name.replace("_", " ")].default_value = value
    return thing


def lamp(kind, energy, location):
    bpy.ops.object.light_add(type=kind, location=location)
    bpy.context.object.data.energy = energy
    return bpy.context.object


def new_camera(location, rotation):
    bpy.ops.object.camera_add(location=location, rotation=rotation)
    return bpy.context.object


def hold_camera():
    camera.animation_data_clear()


def compositor():
    """The tree, its Render Layers node's sockets, and the socket for its result."""
    tree = bpy.data.node_groups.new("Compositor", "CompositorNodeTree")
    tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
    scene.compositing_node_group = tree
    layers, result = node(tree, "CompositorNodeRLayers"), node(tree, "NodeGroupOutput")
    tree.links.new(layers.outputs["Image"], result.inputs[0])
    return tree, layers.outputs, result.inputs[0]


def file_output(tree, directory, socket):
    writer = node(tree, "CompositorNodeOutputFile")
    writer.directory, writer.file_name = directory, "side_####"
    writer.file_output_items.new("RGBA", "Picture")
    tree.links.new(socket, writer.inputs[0])
    return writer


def multilayer(*passes):
    output.media_type, output.color_depth = "MULTI_LAYER_IMAGE", "32"
    for name in passes:
        setattr(layer, f"use_pass_{name}", True)


def video():
    output.media_type = "VIDEO"
    render.ffmpeg.format, render.ffmpeg.codec = "MKV", "FFV1"


scene.world = bpy.data.worlds.new("World")
sky = scene.world.node_tree.nodes["Background"].inputs
sky["Color"].default_value = 0.2, 0.25, 0.35, 1
floor = add("plane", (0, 0, 0), 4, Roughness=0.7)
node(shader(floor)[0], "ShaderNodeTexChecker", shader(floor)[1]["Base Color"], Scale=7)
box = add("cube", (-1.3, 0.5, 0.6), 0.6, Base_Color=(0.8, 0.1, 0.05, 1))
ball = add("uv_sphere", (1, 0, 0.7), 0.7, Base_Color=(0.1, 0.3, 0.8, 1), Roughness=0.3)
bpy.ops.object.shade_smooth()
light = lamp("POINT", 500, (2, -3, 4))
light.data.shadow_soft_size = 0.5
scene.camera = camera = new_camera((0, -7, 2.5), (1.33, 0, 0))
animate(camera, "location", {-10: (-0.5, -7, 2.5), 30: (1.5, -7, 2.5)})
