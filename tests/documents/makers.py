"""Builds files for the tests: ZIPs, pictures, workbooks and mail, and Outlook's MSG from its specification."""

import io
import struct
import zipfile
from email.message import EmailMessage

import xlsxwriter
from PIL import Image

# Special sector numbers of a compound file.
_END = 0xFFFFFFFE
_FREE = 0xFFFFFFFF
_TABLE = 0xFFFFFFFD


def archive(members, compression=zipfile.ZIP_DEFLATED):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", compression) as file:
        for name, data in members.items():
            file.writestr(name, data)
    return saved.getvalue()


def repacked(data, changes):
    """Rewrite a ZIP. `changes` has a function from old to new bytes for each member that changes."""
    old = zipfile.ZipFile(io.BytesIO(data))
    return archive({name: changes.get(name, bytes)(old.read(name)) for name in old.namelist()})


def png(width, height):
    saved = io.BytesIO()
    Image.new("L", (width, height), "white").save(saved, "PNG")
    return saved.getvalue()


def workbook(fill, **options):
    saved = io.BytesIO()
    with xlsxwriter.Workbook(saved, options) as book:
        fill(book)
    return saved.getvalue()


def mail(body="See attached.", attachments=(), subject="Offer", **options):
    message = EmailMessage()
    message["From"] = "a@example.com"
    message["Subject"] = subject
    message.set_content(body, **options)
    for name, data in dict(attachments).items():
        if isinstance(data, EmailMessage):
            message.add_attachment(data)
        else:
            message.add_attachment(data, "application", "octet-stream", filename=name)
    return message


def outlook(properties, recipients=(), attachments=(), header=32):
    """The folder of a message ([MS-OXMSG]). A property's type follows from its value."""
    folder = {"__properties_version1.0": bytes(header)}
    for key, value in properties.items():
        if isinstance(value, int):
            kind = 0x40 if value >> 32 else 0x03
            folder["__properties_version1.0"] += struct.pack("<HHIQ", kind, key, 6, value)
        elif isinstance(value, str):
            folder[f"__substg1.0_{key:04X}001F"] = value.encode("utf-16-le")
        else:
            kind = {bytes: "0102", bytearray: "001E", dict: "000D"}[type(value)]
            folder[f"__substg1.0_{key:04X}{kind}"] = value
    for prefix, items in (("recip", recipients), ("attach", attachments)):
        for rank, item in enumerate(items):
            folder[f"__{prefix}_version1.0_#{rank:08X}"] = outlook(item, header=8)
    return folder


def compound_file(root):
    """Build an OLE compound file ([MS-CFB]) from nested dicts of bytes."""
    sectors, small_sectors = _Chains(512), _Chains(64)
    entries = []

    def add(name, item):
        entry = {"name": name, "kind": 2, "next": _FREE, "child": _FREE, "start": 0, "size": 0}
        entries.append(entry)
        if isinstance(item, dict):
            entry["kind"] = 1
            before, link = entry, "child"
            for child in sorted(item, key=lambda each: (len(each), each.upper())):
                before[link] = len(entries)
                before, link = add(child, item[child]), "next"
        else:
            entry |= {"start": (small_sectors if len(item) < 4096 else sectors).add(item), "size": len(item)}
        return entry

    top = add("Root Entry", root)
    top |= {"kind": 5, "start": sectors.add(small_sectors.data), "size": len(small_sectors.data)}
    small_table = small_sectors.table()
    small_start = sectors.add(small_table)
    directory = sectors.add(b"".join(_directory_entry(**entry) for entry in entries))
    first = len(sectors.links)
    count = first // 127 + 1
    sectors.links += [_TABLE] * count
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H10x", 0x3E, 3, 0xFFFE, 9, 6)
    header += struct.pack("<8I", count, directory, 0, 4096, small_start, len(small_table) // 512, _END, 0)
    header += struct.pack(f"<{count}I", *range(first, first + count))
    return header.ljust(512, b"\xff") + sectors.data + sectors.table()


class _Chains:
    """The sectors of one size in a compound file, and the table that links each to the next."""

    def __init__(self, size):
        self.size = size
        self.data = b""
        self.links = []

    def add(self, data):
        start, count = len(self.links), -(-len(data) // self.size)
        if not count:
            return _END
        self.data += bytes(data).ljust(count * self.size, b"\0")
        self.links += [*range(start + 1, start + count), _END]
        return start

    def table(self):
        return struct.pack(f"<{len(self.links)}I", *self.links) + b"\xff" * (-4 * len(self.links) % 512)


def _directory_entry(name, kind, next, child, start, size):
    spelled = name.encode("utf-16-le")
    return struct.pack("<64sHBB3I36xIQ", spelled, len(spelled) + 2, kind, 1, _FREE, next, child, start, size)
