"""A file that is given by mistake is named for what it is, with the way out."""

import bz2
import gzip
import io
import lzma
import zipfile

import httpx
import pytest

from carrel.container import ContainerReader, Kind, container_bytes
from carrel.errors import CarrelError


def container(name):
    return b"".join(container_bytes(Kind(name, 1), []))


def zipped(data):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("a.tar", data)
    return file.getvalue()


def as_form(data):
    return httpx.Request("POST", "/v1/imports", files={"file": data}).read()


@pytest.mark.parametrize(
    ("given", "wrap", "cause", "way_out"),
    [
        ("parcel", gzip.compress, "compressed", "gunzip"),
        ("parcel", lzma.compress, "compressed", "unxz"),
        ("parcel", bz2.compress, "compressed", "bunzip2"),
        ("parcel", zipped, "compressed", "`unzip"),
        ("parcel", as_form, "a form", "--upload-file"),
        ("parcel", lambda _: b"", "empty", "the program that wrote"),
        ("backup", bytes, "'backup'", "carrel restore"),
        ("export", bytes, "'export'", "carrel import"),
        ("pack", bytes, "'pack'", "carrel cursor unpack"),
        ("novel", bytes, "'novel'", "another file"),
    ],
)
def test_the_error_names_the_cause_and_the_way_out(given, wrap, cause, way_out):
    with pytest.raises(CarrelError, match=cause) as refused:
        ContainerReader(io.BytesIO(wrap(container(given))), Kind("parcel", 1))
    assert way_out in refused.value.hint
