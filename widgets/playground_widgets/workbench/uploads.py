"""A file that the user uploads as an input: a PNG, a JPEG or a .npy."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

import playground as pg
from playground_widgets.pictures.summary import Array
from playground_widgets.workbench import limits

_PNG_BIT_DEPTH = 24  # the offset of that byte in the file
# What stands an image upright, by its EXIF orientation.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True, eq=False)
class Upload:
    name: str
    data: Array  # for an image: rows, columns and channels, in float32 from 0 to 1
    is_image: bool
    remark: str | None = None


class Receiver:
    """Joins a file's pieces. Jupyter's server drops a connection that sends 10 MB at once."""

    def __init__(self) -> None:
        self._content = bytearray()

    def add(self, message: Mapping[str, Any], piece: memoryview) -> Upload | None:
        """The upload, once its last piece is in."""
        if message["offset"] == 0:
            self._content = bytearray()
        if message["size"] > limits.LARGEST_UPLOAD:
            raise ValueError(f"{message['file']} is over {limits.LARGEST_UPLOAD // 10**6} MB")
        if message["offset"] != len(self._content):
            raise ValueError(f"a part of {message['file']} was lost; upload it again")
        self._content += piece
        if len(self._content) < message["size"]:
            return None
        content, self._content = self._content, bytearray()
        return read(message["file"], bytes(content))


def read(name: str, content: bytes) -> Upload:
    """Goes by the content, and not by the name's ending."""
    reader = _read_npy if content.startswith(np.lib.format.MAGIC_PREFIX) else _read_image
    try:
        return reader(name, io.BytesIO(content))
    except UnidentifiedImageError:
        raise ValueError(f"{name} is not a PNG, a JPEG or a .npy file") from None
    except Exception as error:  # the decoders raise many kinds for a damaged file
        raise ValueError(f"{name} cannot be read: {error}") from None


def _read_npy(name: str, file: io.BytesIO) -> Upload:
    npy = np.lib.format
    is_first_version = npy.read_magic(file) == (1, 0)
    header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = header(file)
    if dtype.hasobject:
        raise ValueError(
            "it holds pickled objects, which are never loaded; save an array of numbers"
        )
    limits.refuse_large("it", shape)
    file.seek(0)
    array = npy.read_array(file, allow_pickle=False)
    native = array.astype(array.dtype.newbyteorder("="), copy=False)
    return Upload(name, np.asarray(pg.tensor(native)), is_image=False)


def _read_image(name: str, file: io.BytesIO) -> Upload:
    opened = Image.open(file, formats=["PNG", "JPEG"])
    if opened.width * opened.height > limits.MOST_PIXELS:
        raise ValueError(f"it has over {limits.MOST_PIXELS:,} pixels")
    opened.load()
    image: Image.Image = opened
    remarks = []
    try:
        # `ImageOps.exif_transpose` also writes the EXIF anew, and fails on any tag that is odd.
        turn = _TURNS.get(opened.getexif().get(ExifTags.Base.Orientation, 1))
        image = opened if turn is None else opened.transpose(turn)
    except Exception:  # the parser raises many kinds
        remarks.append(f"{name} has damaged EXIF data, so it is shown as stored, and not turned.")
    if image.mode.startswith("I"):
        image, white = image.convert("F"), 65535
    else:
        colours = "L" if image.mode in ("1", "L", "LA") else "RGB"
        image, white = image.convert(colours + "A" * image.has_transparency_data), 255
        if opened.format == "PNG" and file.getbuffer()[_PNG_BIT_DEPTH] == 16:
            remarks.append(
                f"{name} has 16 bits a channel, of which 8 were read. A .npy would keep them all."
            )
    size = image.size
    image.thumbnail((limits.LARGEST_IMAGE_SIDE,) * 2, Image.Resampling.BOX)
    if image.size != size:
        remarks.append(f"{name} was shrunk to {image.height} rows of {image.width} pixels.")
    data = np.atleast_3d(np.asarray(image, np.float32) / white)
    return Upload(name, data, is_image=True, remark=" ".join(remarks) or None)
