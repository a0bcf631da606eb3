"""The tutorial's own code and commands."""

import re
import subprocess
import sys
from pathlib import Path

TUTORIAL = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()


def test_the_tutorial_works_from_an_empty_folder(up, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = dict(re.findall(r"Save this as `(.+?)`.*?```\w+\n(.*?)```", TUTORIAL, re.DOTALL))
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert len(files) == 3 and files["greetings.py"].count("\n") < 50

    stack = up("--controller=greetings.py", "--dir=.wakeline")
    [commands] = re.findall(r"```sh\n(.*?)```", TUTORIAL, re.DOTALL)
    assert '"Hello, world!"' in subprocess.check_output(["sh", "-ec", commands], text=True)
    stack.stop()
    pytest = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path / 'inner'}"]
    done = subprocess.run(pytest, capture_output=True, text=True)
    assert "4 passed" in done.stdout, done.stdout
