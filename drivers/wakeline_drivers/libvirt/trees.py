"""libvirt's XML is built as a tree, so that text stays text."""

import xml.etree.ElementTree as ET


def add(parent: ET.Element, tag: str, content: object = None, /, **attributes: str) -> ET.Element:
    element = ET.SubElement(parent, tag, attributes)
    element.text = None if content is None else str(content)
    return element


def drop(parent: ET.Element, *paths: str) -> None:
    """Each path leads to children of `parent`."""
    for path in paths:
        for child in parent.findall(path):
            parent.remove(child)


def child(parent: ET.Element, path: str) -> ET.Element:
    """The one at this path. If there is none, the path must be a tag, and it is added."""
    found = parent.find(path)
    return add(parent, path) if found is None else found


def text(root: ET.Element) -> str:
    return ET.tostring(root, encoding="unicode")
