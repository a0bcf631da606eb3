import pytest

from wakeline.controllers.vm import hosts_file
from wakeline.errors import SetupError


@pytest.mark.parametrize(
    ("start", "repeated", "count", "complaint"),
    [
        ("hosts: ", "[", 5000, "nest"),
        ("hosts: " + "[" * 200, "]", 200, "nested too deep"),
        ("hosts: ", "x", 100 * 10**6, "more than 1 MiB"),
        ("hosts: {a: {labels: {since: 2026-13-01}}}", "", 0, "quote it"),
    ],
    ids=["very deep", "deep", "long", "no date"],
)
def test_an_absurd_file_gets_one_line(tmp_path, start, repeated, count, complaint):
    (file := tmp_path / "hosts.yaml").write_text(start + repeated * count)
    with pytest.raises(SetupError, match=complaint):
        hosts_file.read(file)
    file.unlink()
