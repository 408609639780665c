"""The site's configuration. Build it with `sphinx-build -W docs site`."""

import re

import click
from docutils import nodes
from latex2mathml.converter import convert
from sphinx.util.docutils import SphinxDirective

import inlier
from inlier.cli import main
from inlier.options import OPTIONS, documented

project = html_title = "inlier"
release = inlier.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
smartquotes_action = "D"  # dashes only, since quoted values are meant to be typed

default_role = "code"  # docstrings quote code with single backticks, as the pages do
autodoc_typehints = "none"  # the docstrings give the types in words
napoleon_google_docstring = napoleon_use_param = napoleon_use_rtype = False
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = html_css_files = ["site.css"]
html_math_renderer = "mathml"
html_show_copyright = html_copy_source = False


def write_mathml(translator, node):
    """Browsers draw MathML themselves, so equations need no script, font or network."""
    is_block = isinstance(node, nodes.math_block)
    mathml = convert(node.astext(), display="block" if is_block else "inline")
    translator.body.append(f'<div class="math-wrapper">{mathml}</div>' if is_block else mathml)
    raise nodes.SkipNode


def add_navigation(app, page, source):
    """The front page's lists of links become the sidebar, so the page stays plain Markdown."""
    if page == "index":
        for caption, text in re.findall(r"^## (.*?)\n([^#]*)", source[0], re.MULTILINE):
            pages = "\n".join(re.findall(r"^- \[.*?]\((.*?)\.md\)", text, re.MULTILINE))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n"


def list_options_once(app, kind, name, member, settings, lines):
    """Every fitting function's help lists the options. On one page, once is enough."""
    if name != "inlier.fit":
        link = "Other Parameters\n----------------\n**options\n    Those of :func:`inlier.fit`."
        lines[:] = "\n".join(lines).replace(documented(OPTIONS), link).split("\n")


def shorten_signature(app, kind, name, member, settings, signature, returns):
    options = ", ".join(f"{each}={option.default!r}" for each, option in OPTIONS.items())
    return signature and signature.replace(options, "**options").replace("*, **", "**"), returns


class CommandHelp(SphinxDirective):
    """What a subcommand prints for --help."""

    required_arguments = 1

    def run(self):
        (name,) = self.arguments
        context = click.Context(main.commands[name], info_name=f"inlier {name}", terminal_width=84)
        return [nodes.literal_block(text=context.get_help(), language="text")]


def setup(app):
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
    app.connect("source-read", add_navigation)
    app.connect("autodoc-process-docstring", list_options_once, priority=400)  # before Napoleon
    app.connect("autodoc-process-signature", shorten_signature)
    app.add_directive("command-help", CommandHelp)
