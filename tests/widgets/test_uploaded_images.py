"""Images with deep colour, or with EXIF data of any quality."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from playground_widgets.workbench import uploads

PIXELS = np.arange(6 * 8 * 3, dtype=np.uint8).reshape(6, 8, 3)


def saved(kind, exif):
    file = io.BytesIO()
    Image.fromarray(PIXELS).save(file, kind, exif=exif)
    return file.getvalue()


def deep_png(colour_type, channels):
    """Pillow cannot write one."""

    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = b"IHDR" + struct.pack(">2I5B", 1, 1, 16, colour_type, 0, 0, 0)
    pixel = b"IDAT" + zlib.compress(b"\0" + b"\x80\xff" * channels)
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [header, pixel, b"IEND"]))


@pytest.mark.parametrize(("colour_type", "channels"), [(2, 3), (4, 2), (6, 4)])
def test_bits_that_are_lost_are_owned_up_to(colour_type, channels):
    upload = uploads.read("mine", deep_png(colour_type, channels))
    assert upload.data[0, 0, 0] == pytest.approx(0x80 / 255)
    assert "16 bits a channel, of which 8 were read" in upload.remark


def test_deep_grey_loses_none():
    upload = uploads.read("mine", deep_png(0, 1))
    assert (upload.data.item(), upload.remark) == (pytest.approx(0x80FF / 0xFFFF), None)


@pytest.mark.parametrize("orientation", range(10))
def test_each_orientation_is_stood_upright(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = saved("png", exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content))), np.float32)
    np.testing.assert_array_equal(uploads.read("mine", content).data, upright / 255)


@pytest.mark.filterwarnings("ignore:.*EXIF")
@pytest.mark.parametrize("kind", ["png", "jpeg"])
@pytest.mark.parametrize("exif", [b"not a TIFF header", b"MM\0*", b"II*\0\x08\0\0\0\xff\xff\x12"])
def test_damaged_exif_does_not_cost_the_picture(kind, exif):
    clean = uploads.read("mine", saved(kind, b""))
    damaged = uploads.read("mine", saved(kind, b"Exif\0\0" + exif))
    np.testing.assert_array_equal(damaged.data, clean.data)
