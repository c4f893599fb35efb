"""Sphinx's settings for the manual, which ``make doc`` builds."""

from importlib.metadata import version as installed_version

project = "skspn"
release = version = installed_version("skspn")

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates"]
templates_path = ["_templates"]
default_role = "literal"
myst_heading_anchors = 3
smartquotes = False  # docstrings quote values that readers copy
toc_object_entries_show_parents = "hide"

autodoc_mock_imports = ["torch"]
autodoc_typehints = "none"
numpydoc_show_class_members = False

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "ignore_pattern": r"demo\.py$",
    "subsection_order": [
        f"../examples/{name}" for name in ("tables", "workflows", "digits", "belief")
    ],
    "within_subsection_order": "FileNameSortKey",
    "nested_sections": False,
    "doc_module": ("skspn",),
    "reference_url": {"skspn": None},
    "backreferences_dir": "generated/examples",
    "download_all_examples": False,
    "remove_config_comments": True,
    # Without this, the last call of a plotting block would print its return value.
    "ignore_repr_types": r"matplotlib|skspn\.plot|list",
}

html_theme = "pydata_sphinx_theme"
html_title = f"skspn {release}"
html_static_path = ["_static"]
html_css_files = ["skspn.css"]
html_show_copyright = html_show_sourcelink = False
html_theme_options = {"show_toc_level": 1, "navigation_depth": 2}
