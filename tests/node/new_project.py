"""The tutorial's project, and its image from the Dockerfile that `wakeline new` writes."""

import re
import sys

from tests.compose.stand_ins import run
from tests.support.manual import text_of
from tests.support.site import WAKELINE

IMAGE = "greeter:local"

_BASE = "python:3.11-slim"
# The public base image has a pip of its own, and apt reaches Debian. The build has no network.
_LIKE_THE_PUBLIC_ONE = f"""FROM {_BASE}
COPY debs/ /debs/
COPY wheels/ /wheels/
RUN echo 'deb [trusted=yes] file:/debs ./' > /etc/apt/sources.list && python -m venv /usr/local
ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
"""


def build(engine, folder, source):
    """`engine` has the stand-in for the base image."""
    pip = [sys.executable, "-m", "pip", "-qq", "wheel", "--no-deps", "--wheel-dir", "wheels"]
    (debs := folder / "base/debs").mkdir(parents=True)
    run("apt-get", "download", "nats-server", cwd=debs)
    (debs / "Packages").write_text(run("dpkg-scanpackages", ".", cwd=debs))
    run(*pip, "setuptools", cwd=debs.parent)
    (debs.parent / "Dockerfile").write_text(_LIKE_THE_PUBLIC_ONE)
    build_image(engine, debs.parent, _BASE)

    run(*WAKELINE, "new", "greeter", cwd=folder)
    project, tutorial = folder / "greeter", text_of("tutorials/first-operator")
    [code] = re.findall(r"Save this as `greeter.py`.*?```python\n(.*?)```", tutorial, re.DOTALL)
    (project / "greeter.py").write_text(code)
    run(*pip, source, cwd=project)
    build_image(engine, project, IMAGE)


def build_image(engine, folder, tag):
    said = []
    for step in engine.client.build(str(folder), tag=tag, network_mode="none", decode=True):
        said.append(step.get("stream", ""))
        assert "error" not in step, "".join(said[-30:]) + step["error"]
