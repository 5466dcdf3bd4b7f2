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
from commands import figures, runner
from sklearn import metrics

import obtrees
from obtrees.cli import main
from obtrees.cli.__main__ import _parser
from obtrees.cli.fitting import _model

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
    return runner(capsys)


def predictions(output):
    return pd.read_csv(io.StringIO(output), dtype={"prediction": str})


def test_fit_tunes_by_default(folder):
    model = obtrees.load(folder / "tree.json")
    assert type(model) is obtrees.TAOClassifier
    assert model.get_params() == obtrees.TAOClassifier(max_depth=2, random_state=0).get_params()


@pytest.mark.parametrize("base", ["", "--loss zero_one", "--scoring roc_auc", "--model forest"])
@pytest.mark.parametrize(
    ("option", "change"),
    [
        ("--alpha 2", {"alpha": 2}),
        ("--effort high", {"effort": "high"}),
        ("--effort normal", {}),
        ("--leaves linear", {"leaves": "linear"}),
        ("--balanced", {"class_weight": "balanced"}),
        ("--max-terms 2", {"max_terms": 2}),
        ("--increasing x", {"monotonic_cst": {}}),
    ],
)
@pytest.mark.filterwarnings("ignore:With --effort high")
def test_one_option_changes_one_thing(base, option, change):
    before, after = (
        _model(_parser().parse_args(f"fit t.csv --target y --out m.json {flags}".split())).get_params()
        for flags in (base, f"{base} {option}")
    )
    assert change.items() <= after.items() and (change or before == after)
    assert {name for name in before.keys() & after.keys() if before[name] != after[name]} <= change.keys()


def test_a_score_that_cannot_be_tuned_for_is_pointed_out():
    flags = "fit t.csv --target y --out m.json --effort high --scoring f1"
    with pytest.warns(UserWarning, match="reported but not tuned for"):
        _model(_parser().parse_args(flags.split()))


def test_the_held_out_fit_leaves_no_trace_in_the_model(run, folder):
    command = "fit birds.csv --target species --max-depth 1"
    assert run(f"{command} --out a.json").status == run(f"{command} --no-holdout --out b.json").status == 0
    assert (folder / "a.json").read_bytes() == (folder / "b.json").read_bytes()


def test_fit_prints_only_the_top_of_a_large_tree(run, monkeypatch):
    monkeypatch.setattr("obtrees.cli.fitting._MOST_LINES", 3)
    printed = run("fit birds.csv --target species --alpha 0.1 --no-holdout --out other.json").out
    assert "leaves not shown" in printed and "`obtrees show other.json`" in printed


@pytest.mark.parametrize("options", ["--alpha 0.1", "--model soft --max-depth 2", "--max-leaf-nodes 3"])
def test_fit_reports_scores_and_size(run, options):
    result = run(f"fit birds.csv --target species --drop year --out other.json {options}")
    report = dict(line.split(": ") for line in result.out.partition("\n\n")[0].splitlines())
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
        ("fit birds.csv --target bill_length_mm --out m.json", "--task regression"),
        ("fit birds.csv --target species --out nowhere/m.json", "no folder"),
        ("fit birds.csv --target species --out birds.csv", "overwrite"),
        ("fit birds.csv --target species --out m.json --model soft --max-terms 2", "--max-terms cannot"),
        ("fit birds.csv --out m.json", "--target"),
        ("predict birds.csv birds.csv", "not an obtrees model"),
        ("export tree.json --format onnx", "--out"),
        ("compare birds.csv", "--target"),
        ("compare birds.csv --target body_mass_g", "--task regression"),
        ("compare penguins --task regression", "--target"),
        ("fit birds.csv --target species --out m.json --scoring best", "--scoring 'best'"),
        ("fit birds.csv --target year --out m.json --task regression --balanced", "--balanced cannot"),
        ("predict tree.json birds.csv --threshold 0.3", "two classes"),
        ("fit birds.csv --target species --out m.json --max-parameters 9", "--model boosting"),
        (
            "fit birds.csv --target year --out m.json --loss gamma --task classification",
            "--loss gamma cannot",
        ),
        ("fit birds.csv --target year --out m.json --loss gamma --quantile 0.5", "--quantile cannot"),
        ("fit birds.csv --target year --out m.json --loss log_loss --exposure year", "--exposure cannot"),
        ("report tree.json birds.csv --out birds.csv", "overwrite"),
        ("report tree.json birds.csv --exposure year", "predicts classes"),
        ("predict tree.json birds.csv --threshold 30", "from 0 to 1"),
        ("predict tree.json birds.csv --keep ring", "'ring'"),
        ("explain tree.json birds.csv --row 275", "from 0 to 274"),
        ("explain tree.json birds.csv --row 1 --to Emperor", "not a class"),
        ("plot tree.json --out tree.txt", ".png"),
        ("export tree.json --dialect abacus", "abacus"),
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


def test_fit_keeps_equal_rows_on_one_side_of_its_held_out_split(run, folder):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 10))).add_prefix("x")
    table["label"] = np.where(table["x0"] + rng.normal(0, 2, 300) > 0, "yes", "no")
    table.loc[table.index.repeat(5)].sample(frac=1, random_state=0).to_csv(folder / "copies.csv", index=False)
    # Without a penalty this tree memorises its rows, so it would get any held-out copy of one right.
    fitted = run("fit copies.csv --target label --loss zero_one --alpha 0 --max-terms 1 --out copies.json")
    assert obtrees.load("copies.json").score(table, table["label"]) > 0.9
    assert figures(fitted.out)["held-out accuracy"][0] < 0.78  # the true rule gets 0.65


@pytest.fixture(scope="module")
def loans(folder):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": [f"{i:04}" for i in range(600)], "debt": rng.integers(0, 100, 600)})
    table["late"] = np.where(rng.random(600) < np.where(table["debt"] > 60, 0.35, 0.02), "yes", "no")
    table.assign(debt=table["debt"].astype(str) + "%", note="=1+1").to_csv(folder / "loans.csv", index=False)
    arguments = ["--target", "late", "--loss", "log_loss", "--max-leaf-nodes", "2", "--no-holdout"]
    assert main(["fit", f"{folder}/loans.csv", *arguments, "--out", f"{folder}/loans.json"]) == 0
    return table.assign(note="=1+1")


def test_fit_says_what_a_rare_class_model_is_good_for(run, loans):
    result = run(
        "fit loans.csv --target late --max-depth 1 --alpha 1 --scoring average_precision --out other.json"
    )
    found = figures(result.out)
    assert found["AUC"][0] > 0.7 and found["AUC"][1] == 0.5 and found["log loss"][0] < found["log loss"][1]
    assert found["average_precision"][0] > found["average_precision"][1]
    assert (
        "no better than the commonest class alone in accuracy" in result.err and "--threshold" in result.err
    )
    assert obtrees.load("other.json").tree_.counts[0].sum() == len(loans)


def test_score_agrees_with_scikit_learn(run, loans):
    model, output = obtrees.load("loans.json"), run("score loans.json loans.csv").out
    found, y, risk = figures(output), loans["late"], model.predict_proba(loans)[:, 1]
    expected = [model.score(loans, y), metrics.roc_auc_score(y, risk), metrics.log_loss(y, risk)]
    np.testing.assert_allclose(
        [found[name][0] for name in ("accuracy", "AUC", "log loss")], expected, atol=6e-4
    )
    matrix = [[int(count) for count in line.split()[1:]] for line in output.splitlines()[-2:]]
    assert matrix == metrics.confusion_matrix(y, model.predict(loans)).tolist()


def test_score_takes_respelled_and_unknown_labels(run, loans):
    loans[:3].assign(late=["no.", "NO", "lost"], debt=5).to_csv("other.csv", index=False)
    result = run("score loans.json other.csv --target late")
    assert figures(result.out)["accuracy"][0] == 0.667 and "'lost'" in result.err


def test_predict_keeps_columns_as_written_and_applies_a_threshold(run, loans):
    output = run("predict loans.json loans.csv --keep id --keep debt --keep note --threshold 0.2 --proba").out
    table = pd.read_csv(io.StringIO(output), dtype={"id": str})
    assert table["id"].equals(loans["id"]) and table["debt"][0] == f"{loans['debt'][0]}%"
    assert set(table["note"]) == {"'=1+1"}
    assert (table["prediction"] == "yes").equals(table["proba_yes"] >= 0.2) and "yes" in set(
        table["prediction"]
    )


def test_predict_writes_a_row_for_each_row(run, loans, folder):
    (folder / "other.csv").write_text("debt,note\n-,-\n90%,a\n,\n20%,\n")
    assert len(predictions(run("predict loans.json other.csv --keep note").out)) == 4


def test_explain_one_row_or_all(run, birds):
    model = obtrees.load("tree.json")
    other = next(label for label in ("007", "-1") if label != model.predict(birds[3:4])[0])
    output = run(f"explain tree.json birds.csv --row 3 --to {other}").out
    assert str(obtrees.explain(model, birds.iloc[3])) in output
    assert str(obtrees.counterfactual(model, birds.iloc[3], other)) in output
    table = predictions(run("explain tree.json birds.csv --keep year --raw").out)
    assert table["prediction"].tolist() == model.predict(birds).tolist() and table["year"].equals(
        birds["year"]
    )


def test_plot_writes_a_picture(run, folder):
    assert run("plot tree.json --out tree.png").status == 0
    assert (folder / "tree.png").read_bytes().startswith(b"\x89PNG")


def test_export_passes_its_options_on(run):
    expected = obtrees.to_sql(obtrees.load("tree.json"), keep=["year"], proba=True, dialect="sqlite")
    assert run("export tree.json --keep year --proba --dialect sqlite").out.strip() == expected.strip()


@pytest.mark.parametrize("kind", ["--max-depth 2", "--model forest --n-estimators 3"])
def test_regression_from_fit_to_show(run, birds, kind):
    fitted = run(f"fit birds.csv --target body_mass_g --task regression --out mass.json {kind}")
    assert figures(fitted.out)["held-out R²"][0] > 0.7
    model, known = obtrees.load("mass.json"), birds.dropna(subset="body_mass_g")
    numbers = pd.read_csv(io.StringIO(run("predict mass.json birds.csv").out))["prediction"]
    np.testing.assert_allclose(numbers, model.predict(birds))
    expected = metrics.root_mean_squared_error(known["body_mass_g"], model.predict(known))
    assert figures(run("score mass.json birds.csv").out)["RMSE"][0] == pytest.approx(expected, abs=1e-3)
    assert run("show mass.json").out and "predicts a number" in run("predict mass.json birds.csv --proba").err


def test_a_forest_is_shown_whole_or_tree_by_tree(run):
    assert run("fit birds.csv --target species --model forest --n-estimators 3 --out forest.json").status == 0
    assert "A forest of 3 trees" in run("show forest.json").out
    second = obtrees.load("forest.json").estimators_[1]
    assert run("show forest.json --tree 1").out.strip() == obtrees.export_text(second).strip()
    assert "--tree" in run("plot forest.json --out tree.png").err


def test_a_folder_that_takes_no_file_is_found_before_reading(run, monkeypatch):
    def full(**_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("tempfile.TemporaryFile", full)
    result = run("fit birds.csv --target species --out m.json")
    assert result.err == "obtrees: error: Cannot write m.json: no space left on device.\n"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_scores_outlive_a_failed_save(run):
    result = run("fit birds.csv --target species --alpha 1 --out /dev/full")
    assert result.status == 1 and "held-out accuracy" in result.out and "No space" in result.err


@pytest.mark.parametrize(("header", "target"), [("kind,a,b\n", "kind"), ("", "0")])
def test_score_matches_an_array_models_columns_by_position(run, folder, header, target):
    obtrees.TAOClassifier(alpha=0).fit([[1, 0], [2, 0], [8, 0], [9, 0]], list("ssll")).save("array.json")
    (folder / "other.csv").write_text(header + "s,1,50\nl,9,-50\nl,8,3\n")
    assert figures(run(f"score array.json other.csv --target {target}").out)["accuracy"][0] == 1


def test_a_row_number_under_another_name_is_pointed_out(run, birds):
    birds.assign(No=range(len(birds))).to_csv("other.csv", index=False)
    assert "--drop 'No'" in run("fit other.csv --target species --alpha 1 --no-holdout --out other.json").err


def test_f1_takes_the_second_label_as_positive(run, loans):
    result = run("fit loans.csv --target late --max-depth 1 --balanced --scoring f1 --out other.json")
    assert figures(result.out)["f1"][0] > 0.3 and obtrees.load("other.json").scoring == "f1"
