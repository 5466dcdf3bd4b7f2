"""The reference is complete, and its examples run."""

import doctest
import inspect
import re
import runpy
import shlex
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import obtrees
from obtrees.cli import main

ROOT = Path(__file__).resolve().parents[1]
generate = runpy.run_path(str(ROOT / "nbs/reference/_generate.py"))
PAGES = {page.title: page for page in generate["pages"]()}
COMMANDS = generate["commands"]()


def test_every_public_name_and_command_has_a_page():
    titles = {*obtrees.__all__, *(f"obtrees {name}" for name in COMMANDS)}
    written = {file.stem for file in (ROOT / "nbs/reference").glob("*.md")}
    assert set(PAGES) == titles
    assert written == {"index"} | {title.replace(" ", "_") for title in titles}, "run `make export`"


@pytest.mark.parametrize("name", obtrees.__all__)
def test_every_argument_has_a_type_and_a_meaning(name):
    sections = PAGES[name].sections
    described = {entry.name.lstrip("*"): entry for entry in sections["Parameters"]}
    assert set(described) == set(inspect.signature(getattr(obtrees, name)).parameters)
    assert not [key for key, entry in described.items() if len(entry.facts) < 2 or not entry.meaning]


@pytest.mark.parametrize("title", PAGES)
def test_every_listed_value_is_explained(title):
    page, unexplained = PAGES[title], []
    for entry in (entry for section in page.sections.values() for entry in section if entry.facts):
        kind = entry.facts[0]
        values = re.findall(r"`(.+?)`", kind) if "` or `" in kind else re.findall(r'"(.+?)"', kind)
        unexplained += [f"{entry.name}: {value}" for value in values if value not in entry.meaning]
    assert not unexplained


@pytest.mark.parametrize("name", obtrees.__all__)
def test_every_result_attribute_and_method_is_described(name):
    sections = PAGES[name].sections
    assert sections["Returns"] or inspect.isclass(getattr(obtrees, name))
    assert not [entry.name for section in sections.values() for entry in section if not entry.meaning]


@pytest.mark.parametrize("name", obtrees.__all__)
def test_a_docstrings_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(
        inspect.getdoc(getattr(obtrees, name)), {}, name, None, None
    )
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(example)
    plt.close("all")
    assert result.attempted and not result.failed


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_described(name):
    page = PAGES[f"obtrees {name}"]
    assert page.summary and page.example
    assert not [entry.name for section in page.sections.values() for entry in section if not entry.meaning]


def test_the_commands_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "obtrees/data/penguins.csv", tmp_path)
    for name, parser in COMMANDS.items():
        for example in generate["examples_of"](parser):
            arguments = shlex.split(example.partition(" > ")[0])[1:]
            if name == "compare":  # a study takes minutes; test_install.py runs one
                parser.parse_args(arguments[1:])
            else:
                assert main(arguments) == 0, example
