"""Over MCP, read_file shows a picture, at a size that clients take."""

import base64
import io
import random
import struct
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from jsonschema import validate
from PIL import Image

from tests.mcp.wires import Posts


@pytest.fixture
def posts(agent):
    return Posts(agent)


def saved(picture, kind, **options):
    picture.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def shown(result):
    block = result["content"][1]
    picture = Image.open(io.BytesIO(base64.b64decode(block["data"])))
    assert len(block["data"]) <= 1_000_000
    assert block["mimeType"] == picture.get_format_mimetype()
    return picture


def test_a_small_picture_comes_as_it_is_and_so_does_its_earlier_version(agent, posts):
    data = saved(Image.new("RGB", (30, 20), "red"), "png")
    agent.raw("PUT", "Screenshot 9.15.00\u202fAM.png", content=data)
    result = posts.call("read_file", path="Screenshot 9.15.00 AM.png", view=None, pages="")
    block = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(data).decode()}
    assert result["content"][1] == block
    (declared,) = [tool for tool in posts.result("tools/list")["tools"] if tool["name"] == "read_file"]
    validate(facts := result["structuredContent"], declared["outputSchema"])
    agent.raw("PUT", facts["path"], content=b"GIF89a is a format")
    assert posts.call("read_file", path=facts["path"], version=facts["version"]) == result
    assert posts.call("read_file", path=facts["path"])["structuredContent"]["content"] == "GIF89a is a format"


def test_a_large_photo_comes_smaller_and_upright_and_says_so(agent, posts):
    noise = Image.frombytes("RGB", (2400, 1800), random.Random(0).randbytes(2400 * 1800 * 3))
    noise.paste("red", (0, 0, 300, 300))
    (exif := Image.Exif())[0x0112] = 6  # to be turned a quarter clockwise
    (agent.root / "photo.jpg").write_bytes(data := saved(noise, "jpeg", quality=98, exif=exif))
    assert len(data) > 5_000_000
    result = posts.call("read_file", path="photo.jpg")
    picture = shown(result)
    assert picture.height > 1000
    assert picture.width / picture.height == pytest.approx(0.75, abs=0.01)
    assert picture.getpixel((picture.width - 20, 20)) == pytest.approx((255, 0, 0), abs=10)
    assert "1800x2400 pixels" in (said := result["content"][0]["text"])
    assert f"scaled to {picture.width}x{picture.height}" in said


def test_what_models_do_not_take_is_converted_however_many_ask_at_once(agent, posts):
    pictures = {
        "tall.png": (Image.new("RGBA", (90, 9000), (0, 0, 0, 0)), (20, 2000), 255),
        "deep.png": (Image.new("I;16", (9000, 90), 0x8000), (2000, 20), 128),
        "old.bmp": (Image.new("L", (30, 20), 7), (30, 20), 7),
    }
    for name, (picture, *_) in pictures.items():
        picture.save(agent.root / name)
    with ThreadPoolExecutor() as pool:
        copies = pool.map(lambda name: shown(posts.call("read_file", path=name)), pictures)
    for copy, (_, size, grey) in zip(copies, pictures.values(), strict=True):
        assert (copy.size, copy.getpixel((5, 5))) == (size, (grey,) * 3)


def claiming(side):
    """A PNG whose header says that it is this large."""
    data = saved(Image.new("L", (1, 1)), "png")
    header = b"IHDR" + struct.pack("!II", side, side) + data[24:29]
    return data[:12] + header + struct.pack("!I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("data", "code"),
    [(bytes(64), "binary_file"), (claiming(9000), "binary_file"), (claiming(60_000), "too_large")],
    ids=["no picture", "damaged", "bomb"],
)
def test_what_cannot_be_shown_is_refused(agent, posts, data, code):
    (agent.root / "a.bin").write_bytes(data)
    assert posts.call("read_file", path="a.bin")["structuredContent"]["code"] == code


def test_the_text_view_of_a_picture_is_what_rest_gives(agent, posts):
    Image.new("L", (30, 20), "white").save(agent.root / "a.png")
    (block,) = posts.call("read_file", path="a.png", view="text")["content"]
    over_rest = agent.post("read_file", {"Accept": "text/plain, image/*"}, path="a.png", view="text")
    assert block["text"] == over_rest.text
