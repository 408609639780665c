import sys
import threading
from types import SimpleNamespace

import pytest

from inlier.views import progress


@pytest.mark.filterwarnings("error")
def test_a_notebook_needs_no_widgets(monkeypatch):
    shown, halfway = [], threading.Event()

    def show(bundle, **options):
        shown.append(bundle)
        if '<progress max="8" value="4">' in bundle.get("text/html", ""):
            halfway.set()
        return SimpleNamespace(update=show)

    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=show))
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setattr(progress, "_DELAY", 0)
    with progress.shown_progress(True) as bar:
        bar.begin("Sampling", 8)
        bar.advance(4)
        assert halfway.wait(10)
    assert shown[-1] == {"text/plain": ""}
