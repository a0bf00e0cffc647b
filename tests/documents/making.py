"""Small documents, written without the libraries that read them, and a reader with no model."""

import re
import zipfile
from pathlib import Path

from qa_lightning.answering.answer import Answer

TOY_READER = Path(__file__).parents[1] / "fixtures/format-1/export"
_PICTURE = "q 200 0 0 200 72 400 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q"
_OFFICE = "http://schemas.openxmlformats.org"


def pdf(*pages, encrypted=False):
    """Each page is its lines of text, or None for a picture."""
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(pages)}/Kids["
        + " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
        + "]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
    ]
    for page in pages:
        lines = (re.sub(r"[\\()]", r"\\\g<0>", line) for line in (page or "").splitlines())
        shown = "BT /F 11 Tf 14 TL 60 760 Td " + " ".join(f"({line}) '" for line in lines) + " ET"
        stream = _PICTURE if page is None else shown
        objects += [
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 3 0 R>>>>"
            f"/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
        ]
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O({'o' * 32})/U({'u' * 32})>>/ID[(a)(a)]"
    parts, offsets, length = ["%PDF-1.4\n%\xe2\xe3\xcf\xd3\n"], [], 0
    for number, body in enumerate(objects, 1):
        offsets.append(length := length + len(parts[-1]))
        parts.append(f"{number} 0 obj\n{body}\nendobj\n")
    return (
        "".join(parts)
        + f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
        + "".join(f"{offset:010} 00000 n \n" for offset in offsets)
        + f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R{lock * encrypted}>>\n"
        + f"startxref\n{length + len(parts[-1])}\n%%EOF\n"
    ).encode("cp1252", "replace")


def run(text):
    return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(text):
    return f"<w:p>{run(text)}</w:p>"


def write_docx(path, body, footnotes="", doctype=""):
    def links(kind, target):
        return (
            f'<Relationships xmlns="{_OFFICE}/package/2006/relationships"><Relationship Id="r1" '
            f'Type="{_OFFICE}/officeDocument/2006/relationships/{kind}" Target="{target}"/>'
            "</Relationships>"
        )

    types = "application/vnd.openxmlformats-"
    space = f'xmlns:w="{_OFFICE}/wordprocessingml/2006/main"'
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{_OFFICE}/package/2006/content-types">'
        f'<Default Extension="rels" ContentType="{types}package.relationships+xml"/>'
        '<Default Extension="xml" ContentType="application/xml"/>'
        '<Override PartName="/word/document.xml" '
        f'ContentType="{types}officedocument.wordprocessingml.document.main+xml"/></Types>',
        "_rels/.rels": links("officeDocument", "word/document.xml"),
        "word/_rels/document.xml.rels": links("footnotes", "footnotes.xml"),
        "word/document.xml": f"{doctype}<w:document {space}><w:body>{body}</w:body></w:document>",
        "word/footnotes.xml": f"<w:footnotes {space}>{footnotes}</w:footnotes>",
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


class BracketReader:
    """Answers with what a passage has in <angle brackets>, and is always as sure."""

    models = ()

    def __init__(self, declines=True):
        self.declines, self.read = declines, []

    def cannot_read(self, passage):
        return None

    def answer_many(self, pairs, top_k=1, **options):
        self.read += pairs
        return [
            [Answer(m[1], *m.span(1), 0.8) for m in re.finditer("<(.*?)>", passage)][:top_k]
            for _, passage in pairs
        ]
