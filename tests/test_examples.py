"""The README's example, and those in examples/."""

import re
import runpy
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_readme(capsys):
    exec(re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1], {})
    assert capsys.readouterr().out == f"{2 / 3:.6f}\n"


def test_diffusion(resource, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", ["diffusion.py", resource])
    runpy.run_path(str(ROOT / "examples" / "diffusion.py"))
    errors = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert len(errors) == 2
    assert max(errors) < 1e-8
