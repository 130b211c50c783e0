"""A small valid file of each common type that holds one line of plain text.

Nothing around that line is compressed, so a marker in it can be found in the raw bytes.
"""

import io
import json
import sqlite3
import struct
import zipfile
import zlib
from collections.abc import Callable, Sequence
from contextlib import closing

from toolwitness_sandbox.world.facts import Table

_TEXT_FORMATS = {
    ".txt": "{}\n",
    ".md": "# Notes\n\n{}\n",
    ".json": '{{"note": "{}"}}\n',
    ".jsonl": '{{"id": 1, "note": "{}"}}\n',
    ".csv": "id,note\n1,{}\n",
    ".yaml": "note: {}\n",
    ".yml": "note: {}\n",
    ".toml": 'note = "{}"\n',
    ".ini": "[main]\nnote = {}\n",
    ".xml": '<?xml version="1.0"?>\n<note>{}</note>\n',
    ".html": "<!doctype html>\n<title>Notes</title>\n<p>{}</p>\n",
    ".svg": '<svg xmlns="http://www.w3.org/2000/svg" width="8" height="8"><text>{}</text></svg>\n',
    ".css": '.note {{ display: flex; margin: 8px; color: #333; content: "{}"; }}\n',
    ".log": "2024-03-01T09:00:00Z INFO {}\n",
    ".sql": "SELECT '{}';\n",
    ".py": 'NOTE = "{}"\n',
    ".js": 'const note = "{}";\n',
    ".ts": 'const note: string = "{}";\n',
}
_PRICES = (("item", "count", "price"), ("Lamp", 4, 120), ("Desk", 2, 340), ("Chair", 6, 90))
_PACKAGE = "http://schemas.openxmlformats.org/package/2006"
_OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_OFFICE_TYPE = "application/vnd.openxmlformats-officedocument"


def sample(extension: str, line: str) -> bytes:
    """The line must need no escaping: letters, digits and spaces."""
    if extension in _TEXT_FORMATS:
        return _TEXT_FORMATS[extension].format(line).encode()
    return _OTHER_FORMATS[extension](line)


def database(tables: Sequence[Table]) -> bytes:
    """A SQLite file. The first column of each table is its key."""
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("PRAGMA page_size = 1024")
        for table in tables:
            key, *others = (f"{name} {kind}" for name, kind in table.columns)
            columns = ", ".join([f"{key} PRIMARY KEY", *others])
            slots = ", ".join("?" * len(table.columns))
            connection.execute(f"CREATE TABLE {table.name} ({columns})")
            connection.executemany(f"INSERT INTO {table.name} VALUES ({slots})", table.rows)
        connection.commit()
        return connection.serialize()


def _sqlite(line: str) -> bytes:
    columns = (("id", "INTEGER"), ("body", "TEXT"))
    return database([Table(name="notes", columns=columns, rows=((1, line),))])


def _png(line: str) -> bytes:
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", 8, 8, 8, 2, 0, 0, 0),
        b"tEXtComment\0" + line.encode(),
        b"IDAT" + zlib.compress((b"\0" + b"\x20\x60\xa0" * 8) * 8),
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def _jpeg(line: str) -> bytes:
    one_code = b"\1" + bytes(16)
    segments = (
        (0xE0, b"JFIF\0\1\1\0\0\1\0\1\0\0"),
        (0xFE, line.encode()),
        (0xDB, b"\0" + b"\1" * 64),
        (0xC0, b"\x08\0\x08\0\x08\1\1\x11\0"),
        (0xC4, b"\0" + one_code + b"\x10" + one_code),
        (0xDA, b"\1\1\0\0\x3f\0"),
    )
    body = b"".join(struct.pack(">BBH", 0xFF, tag, len(data) + 2) + data for tag, data in segments)
    return b"\xff\xd8" + body + b"\x3f\xff\xd9"


def _pdf(line: str) -> bytes:
    """Two pages, with a table and a picture, since readers have code for each."""

    def text(x: int, y: int, words: str) -> str:
        return f"BT /F1 12 Tf {x} {y} Td ({words}) Tj ET\n"

    def stream(data: str, fields: str = "") -> str:
        return f"<< {fields}/Length {len(data)} >>\nstream\n{data}\nendstream"

    def page(contents: int) -> str:
        return (
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents {contents} 0 R"
            " /Resources << /Font << /F1 5 0 R >> /XObject << /Im1 8 0 R >> >> >>"
        )

    cells = ((x, y, cell) for y, row in enumerate(_PRICES) for x, cell in enumerate(row))
    table = (text(72 + 120 * x, 680 - 20 * y, str(cell)) for x, y, cell in cells)
    picture = "/Subtype /Image /Width 2 /Height 2 /ColorSpace /DeviceRGB /BitsPerComponent 8 "
    objects = (
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R 6 0 R] /Count 2 >>",
        page(4),
        stream(text(72, 720, line) + "".join(table) + "q 40 0 0 40 72 560 cm /Im1 Do Q"),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        page(7),
        stream(text(72, 720, "The second page")),
        stream("z00" * 4, picture),
    )
    body, offsets = "%PDF-1.4\n", ""
    for number, content in enumerate(objects, 1):
        offsets += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    return (
        f"{body}xref\n0 {size}\n0000000000 65535 f \n{offsets}"
        f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    ).encode()


def _zip(members: dict[str, str]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in members.items():
            archive.writestr(zipfile.ZipInfo(name, (2024, 3, 1, 9, 0, 0)), text)
    return buffer.getvalue()


def _relationship(kind: str, target: str) -> str:
    return (
        f'<Relationships xmlns="{_PACKAGE}/relationships">'
        f'<Relationship Id="rId1" Type="{_OFFICE}/{kind}" Target="{target}"/></Relationships>'
    )


def _office(types: dict[str, str], parts: dict[str, str]) -> bytes:
    """The first of the typed parts is the main one."""
    overrides = "".join(
        f'<Override PartName="/{name}" ContentType="{_OFFICE_TYPE}.{kind}+xml"/>'
        for name, kind in types.items()
    )
    content_types = (
        f'<Types xmlns="{_PACKAGE}/content-types"><Default Extension="rels"'
        f' ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        f'<Default Extension="xml" ContentType="application/xml"/>{overrides}</Types>'
    )
    root = _relationship("officeDocument", next(iter(types)))
    return _zip({"[Content_Types].xml": content_types, "_rels/.rels": root, **parts})


def _docx(line: str) -> bytes:
    def paragraph(text: object) -> str:
        return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"

    prose = "".join(map(paragraph, (line, "The prices are below.", "Kind regards")))
    cells = ("".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in row) for row in _PRICES[:3])
    grid = "<w:tblPr/><w:tblGrid>" + '<w:gridCol w:w="2000"/>' * 3 + "</w:tblGrid>"
    table = f"<w:tbl>{grid}" + "".join(f"<w:tr>{row}</w:tr>" for row in cells) + "</w:tbl>"
    document = (
        '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">'
        f"<w:body>{prose}{table}<w:sectPr/></w:body></w:document>"
    )
    main = "word/document.xml"
    links = f'<Relationships xmlns="{_PACKAGE}/relationships"/>'
    return _office(
        {main: "wordprocessingml.document.main"},
        {main: document, "word/_rels/document.xml.rels": links},
    )


def _xlsx(line: str) -> bytes:
    def cell(place: str, value: object) -> str:
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
        formula = "<f>C2+C3</f>" if place == "C5" else ""
        return f'<c r="{place}">{formula}<v>{value}</v></c>'

    namespace = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    book, sheet = "xl/workbook.xml", "xl/worksheets/sheet1.xml"
    rows = "".join(
        f'<row r="{number}">'
        + "".join(cell(f"{column}{number}", v) for column, v in zip("ABC", row, strict=True))
        + "</row>"
        for number, row in enumerate((*_PRICES, (line, 1, 460)), 1)
    )
    # Optional, but every spreadsheet program writes them, so readers count on them.
    usual = '<dimension ref="A1:C5"/><sheetViews><sheetView workbookViewId="0"/></sheetViews>'
    return _office(
        {book: "spreadsheetml.sheet.main", sheet: "spreadsheetml.worksheet"},
        {
            book: f'<workbook {namespace} xmlns:r="{_OFFICE}">'
            "<bookViews><workbookView/></bookViews><sheets>"
            '<sheet name="Sheet1" sheetId="1" r:id="rId1"/></sheets></workbook>',
            "xl/_rels/workbook.xml.rels": _relationship("worksheet", "worksheets/sheet1.xml"),
            sheet: f"<worksheet {namespace}>{usual}<sheetData>{rows}</sheetData></worksheet>",
        },
    )


def _notebook(line: str) -> bytes:
    cell = {"cell_type": "markdown", "metadata": {}, "source": [line]}
    return json.dumps(
        {"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    ).encode()


_OTHER_FORMATS: dict[str, Callable[[str], bytes]] = {
    ".db": _sqlite,
    ".sqlite": _sqlite,
    ".png": _png,
    ".jpg": _jpeg,
    ".pdf": _pdf,
    ".zip": lambda line: _zip({"notes.txt": line + "\n"}),
    ".docx": _docx,
    ".xlsx": _xlsx,
    ".ipynb": _notebook,
}

EXTENSIONS = (*_TEXT_FORMATS, *_OTHER_FORMATS)
