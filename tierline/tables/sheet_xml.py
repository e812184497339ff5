"""Two things about an xlsx sheet that fastexcel does not tell: how far its cells reach, and which hold errors."""

import posixpath
import re
import zipfile
from dataclasses import dataclass, field
from xml.etree import ElementTree

import polars as pl

_FILLED_CELL = r'<(?:\w+:)?c [^>]*?\br="[A-Z]+\d+"(?:[^>]*[^/>])?>'
_ERROR_CELL = re.compile(r'<c r="([A-Z]+)(\d+)"[^>]* t="e"[^>]*>(?:<f[^>]*/>|<f[^<]*</f>)?<v>([^<]*)')


@dataclass(slots=True)
class SheetFacts:
    area: int = 0
    """Rows times columns. fastexcel allocates all of it, even for one stray cell in a far corner."""
    errors: dict[tuple[int, int], str] = field(default_factory=dict)
    """Such as #DIV/0!, by row and column from 0. fastexcel gives them as empty cells."""


def survey_sheets(archive: zipfile.ZipFile) -> dict[str, SheetFacts]:
    if "xl/workbook.xml" not in archive.namelist():
        return {}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    paths = {link.get("Id"): posixpath.join("xl", link.get("Target", "")).lstrip("/") for link in links}
    facts = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        facts[sheet.get("name", "")] = _survey(archive.read(paths[link]).decode(errors="replace"))
    return facts


def _survey(xml: str) -> SheetFacts:
    tags = pl.Series([xml]).str.extract_all(_FILLED_CELL).explode().drop_nulls()
    if tags.is_empty():
        return SheetFacts()
    letters, digits = tags.str.extract_groups(r'\br="([A-Z]+)(\d+)"').struct.unnest()
    area = max(map(int, digits.unique())) * max(map(_column_number, letters.unique()))
    errors = _ERROR_CELL.findall(xml) if 't="e"' in xml else []
    return SheetFacts(area, {(int(row) - 1, _column_number(column) - 1): text for column, row, text in errors})


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters[-4:])))
