"""The README's first model, the tutorials, and the built documentation."""

import importlib
import inspect
import json
import re
import runpy
import shlex
import subprocess
import sys

import pytest

BLOCK = re.compile(r'```(\w+)(?: title="(.+?)")?\n(.*?)```', re.DOTALL)


def follow(text, command, folder):
    """Write each named file, and run each command and script. Returns how many commands there were."""
    n_commands = 0
    for language, name, content in BLOCK.findall(text):
        if name:
            (folder / name).write_text(content)
        elif language == "python":
            exec(content, {})
        elif language == "sh":
            for line in content.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                status, output, errors = command(*arguments)
                assert (program, status) == ("spikemoments", 0), line + output + errors
                n_commands += 1
    return n_commands


@pytest.mark.slow
@pytest.mark.parametrize("name", ["own-network", "from-nest-or-brian2", "trained-network", "decisions"])
def test_a_tutorial_runs_as_it_stands(command, root, tmp_path, name):
    assert follow((root / f"docs/tutorials/{name}.md").read_text(), command, tmp_path) >= 3


@pytest.mark.slow
def test_the_page_on_confidence_runs_as_it_stands(command, root, tmp_path, capsys):
    follow((root / "docs/confidence.md").read_text(), command, tmp_path)
    assert "forecasts hold" in capsys.readouterr().out


@pytest.mark.parametrize(("page", "n_commands"), [("index", 2), ("describing", 1)])
def test_an_introduction_runs_as_it_stands(command, root, tmp_path, page, n_commands):
    assert follow((root / f"docs/{page}.md").read_text(), command, tmp_path) == n_commands


def test_the_example_of_the_readme_runs_as_it_stands(command, root, tmp_path, capsys):
    follow((root / "README.md").read_text().partition("## An example")[2], command, tmp_path)
    assert "The response theory holds" in capsys.readouterr().out
    assert (tmp_path / "agreement.png").exists()


@pytest.mark.parametrize("package", ["sim", "mnn", "validation", "mnn.tasks"])
def test_each_public_name_has_a_docstring_that_names_its_parameters(package):
    module = importlib.import_module(f"spikemoments.{package}")
    for name in module.__all__:
        if callable(public := getattr(module, name)):
            assert not (public.__doc__ or f"{name}(").startswith(f"{name}("), name
        if inspect.isfunction(public):
            assert [one for one in inspect.signature(public).parameters if f"{one}:" not in public.__doc__] == [], name


@pytest.mark.slow
def test_the_docs_build_without_a_warning_or_a_broken_link(root, tmp_path):
    arguments = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    run = subprocess.run(arguments, cwd=root, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "validate_recorded" in (tmp_path / "api.html").read_text()
    assert "sm.train_ring(" in (tmp_path / "gallery.html").read_text()
    equations = (tmp_path / "methods/single-neurons.html").read_text()
    assert "<mfrac>" in equations
    assert "\\frac" not in equations


def test_the_readmes_links_lead_to_files(root):
    targets = re.findall(r"\]\(([^)#]+)[^)]*\)", (root / "README.md").read_text())
    assert [target for target in targets if not (root / target).exists()] == []
    assert len(targets) > 10


def test_the_table_of_the_theories_is_what_they_declare(root):
    script = runpy.run_path(root / "scripts/describe_theories.py")
    page = script["PAGE"].read_text()
    assert script["with_table"](page) == page, "run scripts/describe_theories.py"
    assert script["with_table"](page.replace("| no |", "| yes |")) == page


@pytest.mark.slow
def test_the_tutorial_notebook_runs_as_it_stands(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells, names = json.loads((root / "examples/tutorial.ipynb").read_text())["cells"], {}
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        exec("".join(cell["source"]), names)
    assert (names["validation"].verdict, names["control"].verdict) == ("pass", "fail")
