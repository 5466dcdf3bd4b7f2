"""What programs imported from the first release, and what it stored, still works."""

import json
import pickle
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from test_storage import FIXTURES, KINDS, LABELS, TABLE, X, y

import obtrees
from obtrees import load
from obtrees.old_names import MOVED
from obtrees.study.design import wide
from obtrees.study.topics import TOPICS, headline

IMPORTS = json.loads((FIXTURES / "imports.json").read_text())


@pytest.mark.parametrize("module", IMPORTS)
def test_every_documented_import_works(module):
    scope = {}
    exec(f"from {module} import {', '.join(IMPORTS[module])}", scope)
    assert set(IMPORTS[module]) <= set(scope)


def test_every_old_name_leads_to_a_module():
    for old, new in MOVED.items():
        assert import_module(f"obtrees.{old}").__name__ == f"obtrees.{old}"
        assert import_module(f"obtrees.{new}").__file__
    with pytest.raises(ModuleNotFoundError):
        import_module("obtrees.never_was")


@pytest.mark.parametrize("kind", [*KINDS, "array"])
def test_a_pickle_predicts_what_it_did_and_works_as_a_model(kind, tmp_path):
    expected = json.loads((FIXTURES / "pickles" / "expected.json").read_text())[kind]
    model = pickle.loads((FIXTURES / "pickles" / f"{kind}.pickle").read_bytes())
    rows, labels = (X, y) if kind == "array" else (TABLE, LABELS)
    model.save(tmp_path / "model.json")
    for copy in (model, load(tmp_path / "model.json")):
        assert copy.predict(rows[:12]).tolist() == expected["labels"]
        np.testing.assert_allclose(copy.predict_proba(rows[:12]), expected["probabilities"], atol=1e-12)
    assert type(model).__name__ in repr(model) and clone(model).fit(rows, labels).score(rows, labels) > 0.4


def test_a_pickle_opens_in_a_process_that_has_imported_nothing():
    script = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).get_depth())"
    command = [sys.executable, "-c", script, FIXTURES / "pickles" / "weight.pickle"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "2\n"


def test_a_studys_results_still_give_tables_and_verdicts():
    results = pd.read_csv(FIXTURES / "results.csv")
    assert wide(results, "tuned")["test_accuracy"].max() > 0.9 and len(headline(results)) >= 4
    assert all(topic.judge(results) for topic in TOPICS)


def test_type_checkers_see_every_public_name():
    source = Path(obtrees.__file__).read_text(encoding="utf-8")
    assert sorted(re.findall(r"import (\w+) as \1", source)) == sorted(obtrees.__all__)
