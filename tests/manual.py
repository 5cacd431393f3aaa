"""Read the manual's code blocks, and run its commands as a reader would."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from typer.testing import CliRunner

from streams.cli.main import app

ROOT = Path(__file__).parent.parent
_LONE_COMMAND = re.compile(r"((?:\w+=\w+ )*)sae-monitor ([^|&<>$\n]*)")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def shell(script, **options):
    """Start a script in bash, with this Python's `sae-monitor` on the path."""
    path = os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"]))
    command = ["bash", "-euo", "pipefail", "-c", script]
    return subprocess.Popen(command, env={**os.environ, "PATH": path}, text=True, **options)


def run(script):
    """Return what a script prints. A lone command runs in this process, which saves importing torch again."""
    if lone := _LONE_COMMAND.fullmatch(script.strip()):
        variables = dict(each.split("=") for each in lone[1].split())
        result = CliRunner().invoke(app, shlex.split(lone[2]), env=variables, catch_exceptions=False)
        status, output = result.exit_code, result.stdout
    else:
        process = shell(script, stdout=subprocess.PIPE)
        output, status = process.communicate()[0], process.returncode
    assert status == 0, script
    return output
