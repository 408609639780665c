"""The laboratory tutorial's commands run as they stand, and print what the page shows."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from inlier.cli import main

PAGE = (Path(__file__).parents[1] / "docs/tutorials/laboratory.md").read_text(encoding="utf-8")
NUMBER = re.compile(r"(?<![\w.])-?\d+\.?\d*(?![\w.:])")


def words(line):
    return NUMBER.sub("", line).split()


def agrees(shown, printed):
    """In its words, and in its first numbers to within the sampler's noise."""
    first, second = ([*map(float, NUMBER.findall(each)[:2])] for each in (shown, printed))
    if "±" in shown:
        first, second = first[:1], second[:1]
    return words(shown) == words(printed) and first == pytest.approx(second, rel=0.2)


def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed, compared = [], 0
    for kind, block in re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE):
        if written := re.fullmatch(r"cat > (\S+) <<'END'\n(.*)END\n", block, re.DOTALL):
            Path(written[1]).write_text(written[2], encoding="utf-8")
        elif kind == "sh":
            program, *arguments = shlex.split(block.replace("\\\n", ""))
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert (program, result.exit_code) == ("inlier", 0), result.output
            printed = result.stdout.splitlines()
        elif kind == "text":
            for line in filter(None, block.splitlines()):
                assert any(agrees(line, each) for each in printed), (line, printed)
                compared += 1
        else:
            exec(block, {})
    assert compared > 30
    assert {"curve.png", "potency.png", "potency.html"} <= {
        each.name for each in tmp_path.iterdir()
    }
