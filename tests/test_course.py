"""Conventions that keep the teaching pages readable both in Jupyter and on the site."""

import json
import re
from pathlib import Path

import pytest

from obtrees.inspection.frames import FRAMES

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
def test_run_all_does_not_end_in_a_solution(page):
    """JupyterLab unfolds the section of the last cell."""
    headings = re.findall(
        r"(?m)^#+ .*", "\n".join(c["source"] for c in cells_of(page) if c["cell_type"] == "markdown")
    )
    assert headings[-1] != "#### Solution"


@pytest.mark.parametrize("page", CHAPTERS, ids=lambda page: page.stem)
def test_a_chapter_stores_small_frames_and_folds_its_drawing_code(page):
    cells = cells_of(page)
    outputs = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    [frames] = [output[FRAMES] for output in outputs if FRAMES in output]
    assert len(frames["labels"]) > 5 and len(frames["strip"]) < 200_000
    folded = [cell for cell in cells if "#| code-fold: true" in cell["source"]]
    assert all(cell["metadata"].get("jupyter", {}).get("source_hidden") for cell in folded)


def test_jupyter_shows_none_of_the_sites_settings():
    shown = [
        page.name
        for page in NBS.rglob("*.ipynb")
        if ".ipynb_checkpoints" not in page.parts
        for cell in cells_of(page)
        if cell["cell_type"] == "markdown" and re.search(r"(?<!<!--)\n- order:|\{fig-alt=", cell["source"])
    ]
    assert not shown


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_figures_have_alt_text_and_prose_has_no_quarto_blocks(page):
    for cell in cells_of(page):
        if any("image/png" in output.get("data", {}) for output in cell.get("outputs", [])):
            assert "#| fig-alt:" in cell["source"], cell["source"][:80]
        assert cell["cell_type"] == "code" or ":::" not in cell["source"]
