"""FFmpeg's motion interpolation, as a peer."""

from pathlib import Path

import av.filter
from PIL import Image

from shots.bench.metrics import over_black


def between(first: Path, last: Path) -> Image.Image:
    images = [over_black(path) for path in (first, last)]
    graph = av.filter.Graph()
    size = f"{images[0].width}x{images[0].height}"
    graph.link_nodes(
        graph.add("buffer", f"video_size={size}:pix_fmt=rgb24:time_base=1:frame_rate=1"),
        graph.add("format", "yuvj444p"),
        graph.add("minterpolate", "fps=2:mi_mode=mci:mc_mode=aobmc:vsbmc=1:scd=none"),
        graph.add("format", "rgb24"),
        graph.add("buffersink"),
    ).configure()
    # The filter looks two frames ahead.
    for moment, image in enumerate([*images, images[1], images[1]]):
        frame = av.VideoFrame.from_image(image)
        frame.pts = moment
        graph.vpush(frame)
    graph.vpull()
    return graph.vpull().to_image()
