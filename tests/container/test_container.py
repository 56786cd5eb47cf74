"""The container, against Python's `tarfile` as the outside reader."""

import io
import tarfile

import pytest

from carrel.container import ContainerReader, Kind, Member, bytes_member, container_bytes, file_member
from carrel.container.headers import header_of
from carrel.errors import CarrelError

KIND = Kind("parcel", 2)
LARGE = bytes(range(256)) * 3000
MEMBERS = [
    Member("folder", "directory", mode=0o750, mtime_ns=1_700_000_000_123_456_789),
    Member("folder/Müller 契約.txt", size=2, chunks=[b"a", b"b"], mode=0o644, mtime_ns=-1_500_000_000),
    Member("folder/link", "symlink", target="../" + "ü" * 200, mtime_ns=9_000_000_000 * 10**9),
    bytes_member("not utf-8 \udcff\n=", b""),
    bytes_member("large", LARGE),
    *(bytes_member("é" + "n" * length, b"x" * length) for length in (*range(85, 102), *range(985, 995))),
]


def packed(*members: Member, kind: Kind = KIND) -> bytes:
    return b"".join(container_bytes(kind, members, {"title": "Smith"}))


def unpacked(data: bytes, links: bool = True) -> list[Member]:
    return [whole(member) for member in ContainerReader(io.BytesIO(data), KIND, links=links)]


def whole(member: Member) -> Member:
    return member._replace(chunks=[b"".join(member.chunks)])


def test_members_come_back_as_they_were_written() -> None:
    assert unpacked(packed(*MEMBERS)) == [whole(member) for member in MEMBERS]


def test_tarfile_reads_the_same_members() -> None:
    with tarfile.open(fileobj=io.BytesIO(packed(*MEMBERS))) as archive:
        opening, *found, closing = archive.getmembers()
        assert (opening.name, closing.name) == ("carrel.json", "carrel.digest")
        for info, member in zip(found, MEMBERS, strict=True):
            assert (info.name, info.mode, info.linkname) == (member.name, member.mode, member.target)
            assert info.mtime == pytest.approx(member.mtime_ns / 1e9, abs=1e-5)
            if member.type == "file":
                content = archive.extractfile(info)
                assert content is not None
                assert content.read() == b"".join(member.chunks)


def test_a_size_past_the_limit_of_a_plain_header_is_kept() -> None:
    with tarfile.open(fileobj=io.BytesIO(header_of(Member("film", size=9 << 30))), mode="r|") as archive:
        assert next(iter(archive)).size == 9 << 30


def test_content_that_is_not_read_is_passed_over_even_from_a_source_that_trickles() -> None:
    class Trickle(io.BytesIO):
        def read(self, size: int | None = -1, /) -> bytes:
            return super().read(min(size or 0, 300))

    data = packed(file_member("large", io.BytesIO(LARGE)), bytes_member("last", b"[1]"))
    reader = ContainerReader(Trickle(data), KIND)
    assert reader.about == {"kind": "parcel", "format": 2, "title": "Smith"}
    assert [reader.read_json(member) for member in reader if member.name == "last"] == [[1]]


def test_every_cut_every_altered_byte_and_any_addition_is_refused() -> None:
    data = packed(MEMBERS[1])
    cut = [data[:length] for length in range(len(data))]
    altered = [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in range(len(data))]
    for damaged in (*cut, *altered, data + data):
        with pytest.raises(CarrelError):
            unpacked(damaged)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (packed(kind=Kind("parcel", 3)), "later release"),
        (packed(kind=Kind("backup", 1)), "Its kind is 'backup'"),
        (b"PK\3\4", "not a Carrel parcel"),
        (b"", "It is empty"),
    ],
    ids=["newer", "another kind", "a zip", "empty"],
)
def test_what_cannot_be_read_is_refused_before_any_member(data: bytes, words: str) -> None:
    with pytest.raises(CarrelError, match=words):
        ContainerReader(io.BytesIO(data), KIND)


@pytest.mark.parametrize("name", ["../a", "/a", "a/../../b", "a//b", ".", "", "é\0", "link/a", "link"])
def test_a_name_that_leads_outside_is_never_handed_out(name: str) -> None:
    start = packed(Member("link", "symlink", target="/"))[: 3 * 512]
    members = iter(ContainerReader(io.BytesIO(start + header_of(Member(name))), KIND, links=True))
    assert next(members).name == "link"
    with pytest.raises(CarrelError, match="leads out"):
        next(members)


def test_a_link_is_refused_unless_links_are_expected() -> None:
    with pytest.raises(CarrelError, match="is a link"):
        unpacked(packed(Member("link", "symlink", target="a")), links=False)


def test_content_of_another_size_than_was_announced_stops_the_writer() -> None:
    with pytest.raises(CarrelError, match="changed while it was read"):
        packed(Member("a", size=3, chunks=[b"ab"]))
