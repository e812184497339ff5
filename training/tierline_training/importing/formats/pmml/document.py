"""Parse PMML's XML. A document type is refused, so no entity is ever expanded and nothing is ever fetched."""

import math
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

MAX_DEPTH = 250
MAX_ELEMENTS = 3_000_000
_ARRAY_ITEM = re.compile(r'"((?:[^"\\]|\\.)*)"|(\S+)')


def parse(content: bytes) -> Element:
    """Return the root, with no namespace on any tag."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    depth = n_elements = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, n_elements
        depth, n_elements = depth + 1, n_elements + 1
        if depth > MAX_DEPTH or n_elements > MAX_ELEMENTS:
            raise ValueError(f"it is over the limit of {MAX_ELEMENTS:,} elements, nested {MAX_DEPTH} deep")
        builder.start(tag.rpartition(":")[2], attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag.rpartition(":")[2])

    def refuse_doctype(*_: object) -> None:
        raise ValueError("it declares a document type, which PMML has no use for and which is not safe to read")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, builder.data
    parser.StartDoctypeDeclHandler = refuse_doctype
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, LookupError) as problem:
        raise ValueError(f"it is not well-formed XML ({problem})") from None
    if (root := builder.close()).tag != "PMML":
        raise ValueError("it is XML, but not PMML")
    return root


def children(element: Element) -> Iterator[Element]:
    return (child for child in element if child.tag != "Extension")


def child(element: Element, tag: str) -> Element:
    if (found := element.find(tag)) is None:
        raise ValueError(f"a {element.tag} has no {tag}")
    return found


def text(element: Element, attribute: str) -> str:
    if (found := element.get(attribute)) is None:
        raise ValueError(f"a {element.tag} has no {attribute}")
    return found


def number(element: Element, attribute: str, default: float | None = None) -> float:
    if default is not None and attribute not in element.attrib:
        return default
    written = text(element, attribute)
    try:
        if not math.isnan(value := float(written)):
            return value
    except ValueError:
        pass
    raise ValueError(f"the {attribute} of a {element.tag} is not a number")


def array(element: Element) -> list[str]:
    items = _ARRAY_ITEM.findall(child(element, "Array").text or "")
    return [bare or quoted.replace('\\"', '"') for quoted, bare in items]
