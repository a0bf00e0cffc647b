"""One file's text, by a library for each kind. None of them fetches or runs anything."""

import io
import itertools
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from qa_lightning.data.cleaning import clean
from qa_lightning.data.files.content import check_size, decode, open_unpacked
from qa_lightning.errors import UserError

MAX_FILE_BYTES = 200_000_000
MAX_CHARACTERS = 50_000_000
_SHORT_LINE = 0.6  # of the page's longest: such a line of a PDF ends a paragraph or is a heading
_HTML_UNSEEN = "script, style, template, noscript, svg, iframe, nav, [hidden]"
_HTML_BLOCKS = (
    "p, div, h1, h2, h3, h4, h5, h6, li, dt, dd, tr, pre, blockquote, section, article, header, "
    "footer, aside, main, address, figcaption, caption, table, ul, ol, hr, summary, option"
)
_PARAGRAPH_END = "\u2029"
_WORD_ASIDES = ("/footnotes", "/endnotes", "/header", "/footer")
_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_WORD_UNSEEN = (
    *(_W + tag for tag in ("del", "moveFrom", "pPr")),
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",  # a second copy
)
_WORD_CHARACTERS = {"tab": " ", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


class Extracted(NamedTuple):
    text: str = ""
    """Blank lines part its paragraphs."""
    page_starts: tuple[int, ...] = ()
    """Where each page begins in the text, for a PDF."""
    problem: str | None = None
    """Why the file, or a part of it, could not be read."""


def extract(path: Path, kind: str, encoding: str | None) -> Extracted:
    """Raises only `OSError`, which says nothing of the file's content."""
    try:
        check_size("it", path.stat().st_size, limit=MAX_FILE_BYTES)
        with open_unpacked(path, MAX_FILE_BYTES) as file:
            content = file.read()
        if not content:
            raise UserError("it is empty")
        extracted = _EXTRACTORS[kind](content, encoding)
        _check_length(len(extracted.text))
        return extracted if extracted.text.strip() else Extracted(problem="it holds no text")
    except UserError as error:
        return Extracted(problem=re.sub("^it, ", "", str(error)).rstrip("."))
    except ImportError as error:
        raise OSError(None, f"its parser is not installed ({error})") from None
    except MemoryError:
        return Extracted(problem="reading it needs more than the limit of memory")
    except Exception as error:  # each library has errors of its own for a damaged file
        if isinstance(error, OSError) and error.filename:
            raise
        cause = " ".join(str(error).split())[:100].rstrip(".")
        return Extracted(problem=f"it is damaged, or is not a {kind} file ({cause})")


def _check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise UserError(f"its text is longer than the limit of {MAX_CHARACTERS:,} characters")


def _text(content: bytes, encoding: str | None) -> Extracted:
    advice = "save it as UTF-8, or name its encoding, such as cp1252 or utf-16, with --encoding"
    return Extracted(decode(content, "it", encoding, advice=advice))


def _markdown(content: bytes, encoding: str | None) -> Extracted:
    from markdown_it import MarkdownIt
    from selectolax.lexbor import LexborHTMLParser

    html = MarkdownIt().enable("table").render(_text(content, encoding).text)
    return _visible_text(LexborHTMLParser(html))


def _html(content: bytes, encoding: str | None) -> Extracted:
    from selectolax.lexbor import LexborHTMLParser

    page = _visible_text(LexborHTMLParser(content, encoding=True))  # as the page declares
    problem = "some characters are not in the page's encoding: save it as UTF-8"
    return page._replace(problem=problem) if "\ufffd" in page.text else page


def _visible_text(page: Any) -> Extracted:
    if page.body is None:
        return Extracted()
    for node in reversed(page.body.css(_HTML_UNSEEN)):  # children before their parents
        node.decompose()
    for node in page.body.css("br"):
        node.insert_after(" ")
    for node in page.body.css("td + td, th + td, th + th, td + th"):
        node.insert_before(" | ")
    for node in page.body.css(_HTML_BLOCKS):
        node.insert_before(_PARAGRAPH_END)
        node.insert_after(_PARAGRAPH_END)
    return _from_paragraphs(page.body.text())


def _from_paragraphs(marked: str) -> Extracted:
    """A table's row stays one paragraph, so that a value is read with its label."""
    joined = re.sub(r"(?<!\s)\s++\| \s*+", " | ", marked)
    paragraphs = (" ".join(part.split()) for part in joined.split(_PARAGRAPH_END))
    return Extracted(clean("\n\n".join(filter(None, paragraphs)))[0])


def _word(content: bytes, encoding: str | None) -> Extracted:
    import docx
    from docx.oxml.parser import parse_xml

    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise UserError("it is encrypted with a password, or is in Word 97-2003's format")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        unpacked = sum(part.file_size for part in archive.infolist())
    check_size("it", unpacked, len(content), MAX_FILE_BYTES)
    document = docx.Document(io.BytesIO(content))
    asides = [
        parse_xml(link.target_part.blob)
        for link in document.part.rels.values()
        if link.reltype.endswith(_WORD_ASIDES) and not link.is_external
    ]
    parts = (document.element, *asides)
    return _from_paragraphs("".join(piece for part in parts for piece in _word_pieces(part)))


def _word_pieces(element: Any) -> Iterator[str]:
    """python-docx's own `text` leaves out tracked insertions, form fields and text boxes."""
    for child in element:
        if child.tag in _WORD_UNSEEN:
            continue
        tag = str(child.tag).removeprefix(_W)
        if tag == "t":
            yield child.text or ""
        elif tag in _WORD_CHARACTERS:
            yield _WORD_CHARACTERS[tag]
        elif tag == "tr":
            cells = ("".join(_word_pieces(cell)).strip() for cell in child)
            yield " | ".join(filter(None, cells)) + _PARAGRAPH_END
        elif tag == "p":
            yield from (_PARAGRAPH_END, *_word_pieces(child), _PARAGRAPH_END)
        else:
            yield from _word_pieces(child)


def _pdf(content: bytes, encoding: str | None) -> Extracted:
    import pypdfium2
    from pypdfium2 import raw

    try:
        document = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise UserError("it is encrypted: save a copy that needs no password") from None
        raise
    pages, scanned, characters = [], [], 0
    with document:
        for number, page in enumerate(document, 1):
            pages.append(page.get_textpage().get_text_bounded().strip())
            _check_length(characters := characters + len(pages[-1]))
            # A scanner may stamp a few words on its picture, such as the page's number.
            if len(pages[-1]) < 40 and any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])):
                scanned.append(number)
            page.close()
    if scanned and not characters:
        raise UserError("it seems to be scanned, as it has pictures and no text: run OCR on it")
    texts = _reflowed(pages)
    starts = tuple(itertools.accumulate(map(len, texts[:-1]), initial=0))
    listed = ", ".join(map(str, scanned[:10])) + ", ..." * (len(scanned) > 10)
    problem = f"some pages seem to be scanned, and need OCR ({listed}); the others are used"
    return Extracted("".join(texts), starts, problem if scanned else None)


def _reflowed(pages: list[str]) -> list[str]:
    """Joins printed lines into paragraphs, over the ends of pages too."""
    lines_by_page = [clean(page)[0].splitlines() for page in pages]
    following = itertools.chain(*lines_by_page, [""])
    next(following)
    texts = []
    for lines in lines_by_page:
        short = _SHORT_LINE * max([50, *map(len, lines)])
        texts.append(
            "".join(
                line.strip() + ("\n\n" if len(line) < short and not after[:1].islower() else " ")
                for line, after in zip(lines, following, strict=False)
            )
        )
    return texts


_EXTRACTORS = {"text": _text, "Markdown": _markdown, "HTML": _html, "Word": _word, "PDF": _pdf}
