"""Blender's own copy of OpenImageDenoise, set up as Cycles sets it up."""

import ctypes
import sys
from ctypes import POINTER, c_bool, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Pixels = NDArray[np.float32]

# Blender has the library loaded already, so its bare name finds that copy.
LIBRARY = {"win32": "OpenImageDenoise.dll", "darwin": "@rpath/libOpenImageDenoise.dylib"}.get(
    sys.platform, "libOpenImageDenoise.so.2"
)
# Values of OIDNDeviceType, OIDNFormat and OIDNQuality in oidn.h.
DEVICE_CPU = 1
FORMAT_FLOAT3 = 3
QUALITIES = {"FAST": 4, "BALANCED": 5, "HIGH": 6}
SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "oidnNewDevice": (c_void_p, [c_int]),
    "oidnSetDeviceInt": (None, [c_void_p, c_char_p, c_int]),
    "oidnSetDeviceBool": (None, [c_void_p, c_char_p, c_bool]),
    "oidnCommitDevice": (None, [c_void_p]),
    "oidnGetDeviceError": (c_int, [c_void_p, POINTER(c_char_p)]),
    "oidnNewFilter": (c_void_p, [c_void_p, c_char_p]),
    "oidnSetSharedFilterImage": (None, [c_void_p, c_char_p, c_void_p, c_int, *[c_size_t] * 5]),
    "oidnSetFilterBool": (None, [c_void_p, c_char_p, c_bool]),
    "oidnSetFilterInt": (None, [c_void_p, c_char_p, c_int]),
    "oidnCommitFilter": (None, [c_void_p]),
    "oidnExecuteFilter": (None, [c_void_p]),
    "oidnReleaseFilter": (None, [c_void_p]),
}


class Denoiser:
    def __init__(self, threads: int) -> None:
        self.oidn = ctypes.CDLL(LIBRARY)
        for name, (result, arguments) in SIGNATURES.items():
            function = getattr(self.oidn, name)
            function.restype, function.argtypes = result, arguments
        self.device = self.oidn.oidnNewDevice(DEVICE_CPU)
        self.oidn.oidnSetDeviceInt(self.device, b"numThreads", threads)
        self.oidn.oidnSetDeviceBool(self.device, b"setAffinity", False)
        self.oidn.oidnCommitDevice(self.device)

    def denoise(
        self,
        planes: Pixels,  # [3, H, W, 3]: colour, albedo, normal
        guides: int,  # 0 for colour alone, 1 with albedo, 2 with the normal too
        prefilter: str,
        quality: str,
    ) -> Pixels:  # [H, W, 3]
        images = dict(zip(("albedo", "normal")[:guides], planes[1:], strict=False))
        if prefilter == "ACCURATE":
            images = {name: self._filter({name: image}, quality) for name, image in images.items()}
        images["color"] = planes[0]
        return self._filter(images, quality, hdr=True, cleanAux=prefilter != "FAST")

    def _filter(self, images: dict[str, Pixels], quality: str, **flags: bool) -> Pixels:
        output = np.empty_like(next(iter(images.values())))
        height, width, _ = output.shape
        handle = self.oidn.oidnNewFilter(self.device, b"RT")
        for name, image in (images | {"output": output}).items():
            self.oidn.oidnSetSharedFilterImage(
                handle, name.encode(), image.ctypes.data, FORMAT_FLOAT3, width, height, 0, 0, 0
            )
        for name, value in flags.items():
            self.oidn.oidnSetFilterBool(handle, name.encode(), value)
        self.oidn.oidnSetFilterInt(handle, b"quality", QUALITIES[quality])
        self.oidn.oidnCommitFilter(handle)
        self.oidn.oidnExecuteFilter(handle)
        self.oidn.oidnReleaseFilter(handle)
        message = c_char_p()
        if self.oidn.oidnGetDeviceError(self.device, ctypes.byref(message)):
            raise RuntimeError(f"OpenImageDenoise: {(message.value or b'').decode()}")
        return output
