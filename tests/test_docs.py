"""Runs every command and snippet of the README and docs, but those marked `<!-- needs: ... -->`."""

import pkgutil
import re
import runpy
import shlex
from pathlib import Path
from unittest import mock

import pytest

import hybrid_envs
import hybrid_jax
from hybrid_jax.authoring.prompts import load_prompts
from hybrid_jax.cli import main
from hybrid_jax.config import Config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:<!-- (.*?) -->\n)?```(\w*)\n((?s:.*?))```")
SET_UP = "pip install uv && uv run "  # has been done, or these tests would not be running
# For each example, what its variables show afterwards, and a bound on its length.
EXAMPLES = {
    "custom_task": (lambda names: names["result"].summary["success"][0] > 0.9, 60),
    "gymnax_checklist": (lambda names: names["result"].summary["return"][0] > -150, 40),
    "gymnax_facts": (lambda names: names["summary"]["success"][0] > 0.9, 80),
    "own_minigrid": (lambda names: names["wins"] >= 90, 40),
}


def runnable(page):
    return [block for block in BLOCK.findall(page.read_text()) if not block[0].startswith("needs:")]


def run_command(line):
    command, _, expected = line.removeprefix(SET_UP).partition(" || test $? = ")
    program, *arguments = shlex.split(command)
    if program == "hybrid-jax":
        assert main(arguments) == int(expected or 0), line
    elif command == "uv run python scripts/api_reference.py":
        assert command in (ROOT / ".ci/run").read_text()
    elif program == "python":
        holds, most_lines = EXAMPLES[Path(arguments[0]).stem]
        with mock.patch("sys.argv", arguments):
            assert holds(runpy.run_path(str(ROOT / arguments[0]), run_name="__main__"))
        assert len((ROOT / arguments[0]).read_text().splitlines()) < most_lines
    else:
        assert f"uv run {command}" in (ROOT / ".ci/run").read_text()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if runnable(page)], ids=lambda page: page.name
)
def test_the_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    for mark, language, text in runnable(page):
        if language == "sh":
            for line in text.splitlines():
                run_command(line)
        elif language == "python":
            exec(text, names)
        elif language == "yaml":
            Path("example.yaml").write_text(text)
            load_prompts("example.yaml", False) if mark == "prompts" else Config.load(
                "example.yaml"
            )
        elif mark.startswith("prompt: "):
            assert text == getattr(load_prompts(None, False), mark.removeprefix("prompt: ")) + "\n"
        else:
            assert language == "text"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_papers_table_names_code_that_exists():
    table = (ROOT / "docs/how-it-works.md").read_text().partition("## From the paper")[2]
    names = re.findall(r"`(\w+(?:\.\w+){2,})`", table)
    assert len(names) > 15
    for name in names:
        assert pkgutil.resolve_name(name if name.startswith("hybrid_") else f"hybrid_jax.{name}")


def test_the_api_page_lists_every_public_name():
    listed = set(re.findall(r"`(\w+)`", (ROOT / "docs/api.md").read_text()))
    assert {*hybrid_jax.__all__, *hybrid_envs.__all__} <= listed
