"""Conventions that keep the teaching pages readable both in Jupyter and on the site."""

import json
from pathlib import Path

import pytest

NBS = Path(__file__).resolve().parents[1] / "nbs"
CHAPTERS = sorted(NBS.glob("learn/[0-9]*.ipynb"))
PAGES = [*CHAPTERS, *sorted(NBS.glob("guide/*.ipynb")), *sorted(NBS.glob("study/*.ipynb"))]


def cells_of(page):
    return [
        c | {"source": "".join(c["source"])} for c in json.loads(page.read_text(encoding="utf-8"))["cells"]
    ]


@pytest.mark.parametrize("page", CHAPTERS, ids=lambda page: page.stem)
def test_every_exercise_has_a_solution_that_jupyter_folds(page):
    cells = cells_of(page)
    solutions = [cell for cell in cells if cell["source"] == "#### Solution"]
    assert len(solutions) == sum(cell["source"].count("### Exercise ") for cell in cells) > 0
    assert all(cell["metadata"].get("jp-MarkdownHeadingCollapsed") for cell in solutions)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_figures_have_alt_text_and_prose_has_no_quarto_blocks(page):
    for cell in cells_of(page):
        if any("image/png" in output.get("data", {}) for output in cell.get("outputs", [])):
            assert "#| fig-alt:" in cell["source"], cell["source"][:80]
        assert cell["cell_type"] == "code" or ":::" not in cell["source"]
