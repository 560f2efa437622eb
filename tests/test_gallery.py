"""Each script of the gallery runs at a small size, and draws its figure."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

SCRIPTS = sorted(Path(__file__).parents[1].glob("examples/gallery/*.py"))


@pytest.mark.slow
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_a_script_draws_its_figure(script, tmp_path):
    run = subprocess.run([sys.executable, script, "--quick"], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert run.stdout.strip()
    assert np.asarray(Image.open(tmp_path / f"{script.stem}.png").convert("L")).std() > 10


def test_the_manual_shows_every_script_with_its_figure(root):
    page = (root / "docs/gallery.md").read_text()
    assert len(SCRIPTS) == 6
    assert all(f"examples/gallery/{one.name}" in page and f"gallery/{one.stem}.png" in page for one in SCRIPTS)
