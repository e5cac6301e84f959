"""Sphinx's settings for the manual. `make docs` builds it, and needs no network."""

import os

import fdlsim

# Compiled classes keep neither docstrings nor annotations.
os.environ["FDLSIM_BUILD"] = "source"

project = "fdlsim"
author = "the fdlsim authors"
copyright = author
release = fdlsim.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]

html_theme = "furo"
html_title = f"fdlsim {release}"
html_show_sourcelink = False
html_copy_source = False

myst_heading_anchors = 4  # so that page.md#a-heading means the same here as on a Git host
smartquotes = False  # it would turn the -- of an option into a dash

add_module_names = False  # many results are defined in private modules
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False  # or pydantic's and pandas' own would show
autodoc_typehints = "none"  # the docstrings give the types in words, with their units
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"
