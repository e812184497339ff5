"""What fastexcel does not tell about a sheet: how far its cells reach, and which hold errors or percentages."""

import io
import posixpath
import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from xml.etree import ElementTree

import polars as pl
import xlrd

_FILLED_CELL = r'<(?:\w+:)?c [^>]*?\br="[A-Z]+\d+"(?:[^>]*[^/>])?>'
_ERROR_CELL = re.compile(r'<c r="([A-Z]+)(\d+)"[^>]* t="e"[^>]*>(?:<f[^>]*/>|<f[^<]*</f>)?<v>([^<]*)')
_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
# A sign that is quoted, escaped or bracketed is only printed, and does not multiply by 100.
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')


@dataclass(slots=True)
class SheetFacts:
    """Columns and rows count from 0."""

    area: int = 0
    """Rows times columns. fastexcel allocates all of it, even for one stray cell in a far corner."""
    errors: dict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    """Such as #DIV/0!, by column and row. fastexcel gives them as empty cells."""
    percentages: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    """By column, the rows of numbers that show as 13.56% and are stored as 0.1356."""


def survey_xlsx(archive: zipfile.ZipFile) -> dict[str, SheetFacts]:
    if "xl/workbook.xml" not in archive.namelist():
        return {}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    paths = {link.get("Id"): posixpath.join("xl", link.get("Target", "")).lstrip("/") for link in links}
    styles, facts = _percent_styles(archive), {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        facts[sheet.get("name", "")] = _survey_xml(archive.read(paths[link]).decode(errors="replace"), styles)
    return facts


def survey_xls(content: bytes) -> dict[str, SheetFacts]:
    """The old format's 65,536 rows by 256 columns need no limit on the area."""
    book = xlrd.open_workbook(
        file_contents=content,
        formatting_info=True,
        ragged_rows=True,
        ignore_workbook_corruption=True,
        logfile=io.StringIO(),
    )
    codes = [book.format_map[style.format_key].format_str or "" for style in book.xf_list]
    styles = {index for index, code in enumerate(codes) if _shows_percent(code)}
    facts = {}
    for sheet in book.sheets():
        facts[sheet.name] = found = SheetFacts()
        for row in range(sheet.nrows):
            kinds = sheet.row_types(row)
            for column, kind in enumerate(kinds if styles or xlrd.XL_CELL_ERROR in kinds else ()):
                if kind == xlrd.XL_CELL_ERROR:
                    found.errors[column][row] = xlrd.error_text_from_code[sheet.cell_value(row, column)]
                elif kind == xlrd.XL_CELL_NUMBER and sheet.cell_xf_index(row, column) in styles:
                    found.percentages[column].append(row)
    return facts


def _shows_percent(format_code: str) -> bool:
    return "%" in _LITERAL.sub("", format_code)


def _percent_styles(archive: zipfile.ZipFile) -> list[str]:
    if "xl/styles.xml" not in archive.namelist():
        return []
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    own = {it.get("numFmtId", ""): it.get("formatCode", "") for it in styles.iterfind("{*}numFmts/{*}numFmt")}
    codes = _BUILT_IN_FORMATS | own
    used = (codes.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return [str(index) for index, code in enumerate(used) if _shows_percent(code)]


def _survey_xml(xml: str, percent_styles: list[str]) -> SheetFacts:
    tags = pl.Series([xml]).str.extract_all(_FILLED_CELL).explode().drop_nulls()
    if tags.is_empty():
        return SheetFacts()
    places = tags.str.extract_groups(r'\br="([A-Z]+)(\d+)"').struct.unnest()
    letters, digits = places
    facts = SheetFacts(max(map(int, digits.unique())) * max(map(_column_number, letters.unique())))
    for column, row, text in _ERROR_CELL.findall(xml) if 't="e"' in xml else []:
        facts.errors[_column_number(column) - 1][int(row) - 1] = text
    if percent_styles:
        styled = tags.str.extract(r'\bs="(\d+)"').is_in(percent_styles) & ~tags.str.contains(r'\bt="[^n]')
        for column, row in places.filter(styled).iter_rows():
            facts.percentages[_column_number(column) - 1].append(int(row) - 1)
    return facts


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters[-4:])))
