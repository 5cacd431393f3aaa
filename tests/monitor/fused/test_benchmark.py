"""`make bench-gpu`, on the CPU with a tiny model."""

import os
import re
import subprocess
import sys
from pathlib import Path


def test_it_prints_every_row_without_faust_or_chroma(tiny_profile, tmp_path):
    for name in ("faust", "chromadb"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    root = Path(__file__).parents[3]
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(root)])}
    flags = ["--device=cpu", f"--profile={tiny_profile}", "--records=8", "--seconds=0.05", "--processes=2"]
    command = [sys.executable, "-m", "benchmarks.gpu", *flags]
    done = subprocess.run(command, env=env, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for row in ("The pass", "1% flagged", "all flagged", "headlines", "2 processes", "library", "HTTP"):
        assert re.search(rf"{row}.* [1-9][\d,.]* (tokens/s|ms)|{row}.* 0\.\d+ ms", done.stdout), row
    assert "passes" in done.stdout
