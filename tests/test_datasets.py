from types import SimpleNamespace
from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest

from obtrees import load_dataset
from obtrees.tables import datasets


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def fetch(**_):
        raise URLError("no network")

    monkeypatch.delenv("OBTREES_DATA", raising=False)
    monkeypatch.setattr(datasets.sklearn_data, "fetch_openml", fetch)


@pytest.mark.parametrize("name", [name for name in datasets.DATASETS if name not in datasets._BENCHMARKS])
def test_small_sets_load_offline_and_always_alike(name):
    X_train, X_test, y_train, y_test = load_dataset(name)
    assert X_train.shape == (len(y_train), len(datasets.feature_names(name))) and len(X_test) == len(y_test)
    assert set(y_train) == set(y_test)
    assert pd.DataFrame(X_test).equals(pd.DataFrame(load_dataset(name).X_test))


def test_a_benchmark_comes_from_the_data_folder(tmp_path, monkeypatch):
    X, y = np.array([[200, 100]], dtype=np.uint8), np.array([1])
    arrays = {"X_train": X, "X_test": X, "y_train": y, "y_test": y}
    np.savez(tmp_path / "magic.npz", **arrays, class_names=["g", "h"], feature_names=["a", "b"])
    monkeypatch.setenv("OBTREES_DATA", str(tmp_path))
    split = load_dataset("magic")
    assert (2 * split.X_train).tolist() == [[400, 200]] and split.y_test.tolist() == ["h"]


def test_otherwise_from_openml_in_its_standard_split(monkeypatch):
    found = SimpleNamespace(data=pd.DataFrame({"a": range(10992)}), target=pd.Series(["0", "1"] * 5496))
    monkeypatch.setattr(datasets.sklearn_data, "fetch_openml", lambda **_: found)
    split = load_dataset("pendigits")
    assert len(split.X_train) == split.X_test[0, 0] == 7494 and split.y_test[:2].tolist() == [0, 1]
    with pytest.warns(UserWarning, match="10,992 rows, not the 6,435"):
        assert len(load_dataset("satimage").X_test) == 2199


def test_errors_say_what_to_do():
    with pytest.raises(OSError, match=r"offline.*OBTREES_DATA.*mnist\.npz"):
        load_dataset("mnist")
    with pytest.raises(ValueError, match="letter, penguins"):
        load_dataset("leter")
