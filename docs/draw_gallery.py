"""Draws the pictures of gallery.md, each from the lines that the page shows above it.

`python docs/draw_gallery.py` draws them all again, and `python docs/draw_gallery.py line period`
only those. A picture records its lines, so the tests notice when the page has moved on without it.
"""

import io
import re
import sys
from pathlib import Path

import matplotlib
from matplotlib import pyplot
from PIL import Image
from PIL.PngImagePlugin import PngInfo

PAGE = Path(__file__).with_name("gallery.md")
PICTURES = PAGE.parent / "images" / "gallery"
_BLOCK = re.compile(r"```python\n(.*?)```(?:\s*!\[[^]]*]\(images/gallery/(\S+)\.png\))?", re.DOTALL)
# A palette makes the files a quarter of the size.
_DPI, _COLOURS = 100, 256


def examples():
    """{picture's name: its code}, which begins with the page's first block."""
    (opening, _), *blocks = _BLOCK.findall(PAGE.read_text(encoding="utf-8"))
    return {name: opening + code for code, name in blocks}


def draw(code, path):
    matplotlib.use("agg")
    pyplot.close("all")
    exec(compile(code, PAGE.name, "exec"), {})
    (number,) = pyplot.get_fignums()
    pyplot.figure(number).savefig(drawn := io.BytesIO(), format="png", dpi=_DPI)
    pyplot.close(number)
    notes = PngInfo()
    notes.add_itxt("Source", code)
    picture = Image.open(drawn).convert("RGB").quantize(_COLOURS, Image.Quantize.FASTOCTREE)
    picture.save(path, optimize=True, pnginfo=notes)


def code_of(path):
    """The code that drew a picture."""
    with Image.open(path) as picture:
        return picture.text["Source"]


if __name__ == "__main__":
    for name in sys.argv[1:] or examples():
        draw(examples()[name], PICTURES / f"{name}.png")
