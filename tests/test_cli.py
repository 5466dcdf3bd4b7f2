import io
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import obtrees
from obtrees.cli import main

LABELS = {"Adelie": "007", "Gentoo": "=SUM(A1)", "Chinstrap": "-1"}


@pytest.fixture(scope="module")
def birds():
    X, _, y, _ = obtrees.load_dataset("penguins")
    return X.assign(species=[LABELS[label] for label in y]).reset_index(drop=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, birds):
    folder = tmp_path_factory.mktemp("cli")
    birds.to_csv(folder / "birds.csv", index=False)
    arguments = ["fit", f"{folder}/birds.csv", "--target", "species", "--max-depth", "2", "--no-holdout"]
    assert main([*arguments, "--out", f"{folder}/tree.json"]) == 0
    return folder


@pytest.fixture
def run(folder, capsys, monkeypatch):
    monkeypatch.chdir(folder)

    def run(command):
        try:
            status = main(command.split())
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


def predictions(output):
    return pd.read_csv(io.StringIO(output), dtype={"prediction": str})


def test_fit_tunes_by_default(folder):
    assert type(obtrees.load(folder / "tree.json")) is obtrees.TAOClassifierCV


@pytest.mark.parametrize("options", ["--alpha 0.1", "--model soft --max-depth 2"])
def test_fit_reports_scores_and_size(run, options):
    result = run(f"fit birds.csv --target species --drop year --out other.json {options}")
    report = dict(line.split(": ") for line in result.out.splitlines()[:-1])
    assert float(report["held-out accuracy"].split()[0]) > 0.9 and float(report["balanced accuracy"]) > 0.9
    model = obtrees.load("other.json")
    assert (
        report["size"].startswith(f"{model.get_n_leaves()} leaves") and "year" not in model.feature_names_in_
    )
    assert "Read 275 rows" in result.err


def test_predict_keeps_order_and_labels_and_writes_no_formula(run, birds):
    raw = predictions(run("predict tree.json birds.csv --raw").out)["prediction"]
    assert (raw == birds["species"]).mean() > 0.95
    safe = predictions(run("predict tree.json birds.csv --proba").out)
    assert safe["prediction"].equals(raw.replace("=SUM(A1)", "'=SUM(A1)"))
    assert list(safe) == ["prediction", "proba_-1", "proba_007", "proba_=SUM(A1)"]
    np.testing.assert_allclose(safe.iloc[:, 1:].sum(axis=1), 1)


def test_predict_detects_each_dialect_afresh(run, birds):
    reordered = birds.drop(columns="species").iloc[:, ::-1]
    reordered.to_csv("other.csv", sep=";", decimal=",", encoding="utf-16", index=False)
    reordered.to_excel("other.xlsx", index=False)
    expected = run("predict tree.json birds.csv").out
    assert run("predict tree.json other.csv").out == run("predict tree.json other.xlsx").out == expected


def test_a_file_without_names_goes_through(run, birds):
    birds.to_csv("bare.data", header=False, index=False)
    assert run("fit bare.data --no-header --target -1 --alpha 0.1 --out bare.json").status == 0
    assert len(predictions(run("predict bare.json bare.data").out)) == len(birds)


def test_show_and_export(run, birds):
    model = obtrees.load("tree.json")
    assert run("show tree.json").out.strip() == obtrees.export_text(model).strip()
    with closing(sqlite3.connect(":memory:")) as database:
        birds.to_sql("birds", database)
        labels = [row[0] for row in database.execute(run("export tree.json --table birds").out)]
    assert labels == model.predict(birds).tolist()
    assert run("export tree.json --out tree.onnx").status == 0
    assert pytest.importorskip("onnx").load("tree.onnx") == obtrees.to_onnx(model)


def test_compare_gets_the_table_and_the_options(run, monkeypatch):
    calls = []
    result = SimpleNamespace(summary=lambda: "verdicts")
    monkeypatch.setitem(
        vars(obtrees), "compare", lambda X, y, **options: calls.append((X, options)) or result
    )
    assert (
        run("compare --quick").out == run("compare birds.csv --target species --out here").out == "verdicts\n"
    )
    (letter, first), (table, second) = calls
    assert letter.shape == (16000, 16) and first["quick"] and len(first["y_test"]) == 4000
    assert "species" not in table and (second["name"], second["out"]) == ("birds", "here")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit missing.csv --target y --out m.json", "missing.csv: No such file"),
        ("fit birds.csv --target kind --out m.json", "no column 'kind'"),
        ("fit birds.csv --target 8 --out m.json", "from 0 to 7"),
        ("fit birds.csv --target bill_length_mm --out m.json", "continuous"),
        ("fit birds.csv --target species --out nowhere/m.json", "no folder"),
        ("fit birds.csv --target species --out birds.csv", "overwrite"),
        ("fit birds.csv --target species --out m.json --model soft --max-terms 2", "--max-terms cannot"),
        ("fit birds.csv --out m.json", "--target"),
        ("predict birds.csv birds.csv", "not an obtrees model"),
        ("export tree.json --format onnx", "--out"),
        ("compare birds.csv", "--target"),
        ("compare leter", "neither a file nor"),
        ("", "COMMAND"),
    ],
)
def test_an_error_is_one_line(run, command, message):
    result = run(command)
    assert result.status and not result.out and not os.path.exists("m.json")
    assert message in result.err and result.err.count("\n") == 1


def test_a_pipe_in_a_new_process_under_an_ascii_locale(tmp_path):
    obtrees.TAOClassifier().fit(pd.DataFrame({"größe": [1, 2, 8, 9]}), list("éé大大")).save(
        tmp_path / "m.json"
    )
    command = [sys.executable, "-m", "obtrees.cli", "predict", tmp_path / "m.json", "-"]
    locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run(
        command, input="größe\n9\n1\n".encode(), capture_output=True, env=locale, check=True
    )
    assert done.stdout.decode().split() == ["prediction", "大", "é"]
