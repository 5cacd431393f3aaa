"""The manual against the product."""

import re
import shlex

import pytest
import typer

from streams.cli.main import app
from streams.settings import Settings, load_settings
from tests.manual import ROOT, blocks

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert [page.name for page in others if f"({page.relative_to(ROOT)})" not in prose(readme)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_their_flags_exist(page):
    script = "\n".join(blocks(page, "sh")).replace("\\\n", " ")
    for line in re.findall(r"(?:^|\| |bin/)sae-monitor (.*)", script, re.MULTILINE):
        command, words = typer.main.get_command(app), shlex.split(line, comments=True)
        while hasattr(command, "commands") and not words[0].startswith("--"):
            command = command.commands[words.pop(0)]
        known = {
            flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)
        }
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, line
    for target in re.findall(r"^make ([\w-]+)", script, re.MULTILINE):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text()


def test_the_reference_has_every_setting_and_its_example_loads(tmp_path):
    page = ROOT / "docs/reference.md"
    assert [name for name in Settings.model_fields if f"`{name}" not in page.read_text("utf-8")] == []
    (tmp_path / "a.toml").write_text(*blocks(page, "toml"))
    assert load_settings(tmp_path / "a.toml").fields == {"completion": "response"}


def test_the_library_page_runs():
    names = {}
    exec("\n".join(blocks(ROOT / "docs/library.md", "python")), names)
    assert names["shown"]
