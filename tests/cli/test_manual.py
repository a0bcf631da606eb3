"""The manual, held against the product."""

import re
import subprocess
import sys

import click
import pytest

from tests.support import reference
from tests.support.manual import PAGES, ROOT
from wakeline.cli.main import main


def test_the_reference_is_current():
    assert (ROOT / "docs/reference/commands.md").read_text() == reference.page(), (
        "run `make reference`"
    )


def test_no_public_name_goes_or_comes_by_accident():
    pinned = set((ROOT / "tests/fixtures/public-names.txt").read_text().splitlines())
    assert not pinned - reference.names(), (
        "drop these from public-names.txt, and add the upgrade step to CHANGELOG.md"
    )
    assert not reference.names() - pinned, "if these are public, add them to public-names.txt"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_command_link_and_target_exists(page):
    text = page.read_text()
    text = text.replace("wakeline COMMAND", "wakeline")
    for line in re.findall(r"(?:^\$? *|`|\$\(|-- )wakeline ([^`|)\n]+)", text, re.MULTILINE):
        command, words = main, line.split()
        while isinstance(command, click.Group) and words and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        flags = {word.partition("=")[0] for word in words if re.match(r"-.", word)}
        assert flags <= {"--help", *(flag for each in command.params for flag in each.opts)}, line
    for target in re.findall(r"(?:^|`)make ([a-z-]+)", text, re.MULTILINE):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text()
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / (path or page.name)
        assert linked.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_each_file_and_function_that_contributing_names_exists():
    text, files = PAGES[1].read_text(), [*ROOT.glob("[a-z]*/**/*.py")]
    for name, function in re.findall(r"`([\w/]+\.py)`(?:, `(\w+)`)?", text):
        found = [each for each in files if str(each).endswith(f"/{name}")]
        assert any(f"def {function}" in each.read_text() or not function for each in found), name


def test_the_readme_lists_every_page():
    assert not [p for p in PAGES[1:] if f"({p.relative_to(ROOT)})" not in PAGES[0].read_text()]


def test_the_site_builds_and_its_python_reference_has_every_public_name(tmp_path):
    """Sphinx fails for a broken link, but says nothing when a directive finds no members."""
    build = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning"]
    subprocess.run([*build, ROOT / "docs", tmp_path], check=True)
    built = (tmp_path / "reference/python.html").read_text()
    entries = re.findall(r'class="sig-name descname"><span class="pre">(\w+)<', built)
    public = {head.partition("(")[0] for _, things in reference.python() for head, *_ in things}
    assert public - set(entries) == {"ats", "vms", "wakeline_stack"}, "only those are in prose"


def test_each_page_that_the_source_names_exists():
    files = [*ROOT.glob("[a-z]*/**/*.py"), *ROOT.glob("deploy/**/*.yaml"), *ROOT.glob("*.yml")]
    named = {name for file in files for name in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert named and [each for each in named if not (ROOT / each).exists()] == []
