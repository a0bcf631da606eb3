"""Sphinx's settings. `make docs` builds the manual, and fails on any broken link."""

# Autodoc rewrites the annotations of pydantic's base class. No model can be defined after that.
import wakeline.controllers.at
import wakeline.controllers.vm
import wakeline.runtime.manager
import wakeline.testing.offline
import wakeline.testing.stack  # noqa: F401

project = "Wakeline"
extensions = ["myst_parser", "sphinx.ext.autodoc"]

html_theme = "furo"
html_title = "Wakeline"
html_show_copyright = False

myst_heading_anchors = 3
smartquotes = False  # It would turn the two hyphens of an option into a dash.

default_role = "code"  # Docstrings quote code with single backticks, as Markdown does.
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
autodoc_preserve_defaults = True
autodoc_default_options = {"exclude-members": "model_config"}
toc_object_entries_show_parents = "hide"
python_maximum_signature_line_length = 90
