"""A new pickle names one function of obtrees, and loses nothing."""

import copy
import io
import pickle

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from test_storage import FIXTURES, LABELS, TABLE

import obtrees
from obtrees.core import storage
from obtrees.pickles import restore

STORED = sorted(FIXTURES.parent.glob("*/pickles/*.pickle"))
NUMBERS = np.arange(len(TABLE)) % 7.0


class Mistakes(obtrees.Objective):
    def fit_leaves(self, tree, leaf, X, y, weight):
        return tree

    def row_loss(self, tree, leaf, X, y):
        return 1.0 * (tree.labels[leaf] != y)


class Stump(obtrees.TAOClassifier):
    def __init__(self, note="mine"):
        super().__init__(max_depth=1, random_state=0)
        self.note = note


def accuracy(model, X, y):
    return model.score(X, y)


def opened(data):
    """Return the unpickled object, and what the pickle names in obtrees."""
    named = set()

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            named.update([f"{module}.{name}"] * module.startswith("obtrees"))
            return super().find_class(module, name)

    return Watcher(io.BytesIO(data)).load(), named


def outputs(model):
    rows = TABLE if model.encoding_.named else np.eye(model.n_features_in_)
    return getattr(model, "predict_proba", model.predict)(rows)


def round_trip(model):
    expected = outputs(model)
    found, named = opened(pickle.dumps(model))
    assert named == {"obtrees.pickles.restore"}
    for twin in (found, copy.deepcopy(model), copy.copy(model)):
        assert type(twin) is type(model) and vars(model).keys() <= vars(twin).keys()
        assert np.array_equal(outputs(twin), expected) and twin.encoding_ == model.encoding_
    return found


@pytest.mark.parametrize("file", STORED, ids=lambda file: f"{file.parts[-3]}-{file.stem}")
def test_an_earlier_pickle_is_pickled_anew(file):
    model = pickle.loads(file.read_bytes())
    assert round_trip(model).get_params().keys() == model.get_params().keys()


@pytest.mark.parametrize("name", [name for name in obtrees.__all__ if name.startswith("TAO")])
def test_a_fresh_fit_holds_no_private_class(name):
    model = getattr(obtrees, name)(max_depth=1, random_state=0)
    assert opened(pickle.dumps(model))[0].get_params() == model.get_params()
    round_trip(model.fit(TABLE, NUMBERS if "Regressor" in name else LABELS))


def test_every_kind_that_can_be_saved_can_be_restored():
    assert obtrees.load and all(type(restore(name)) is kind for name, kind in storage._KINDS.items())


def test_the_users_own_code_is_kept():
    assert round_trip(Stump("kept").fit(TABLE, LABELS)).note == "kept"
    own = round_trip(obtrees.TAOClassifier(loss=Mistakes(), max_depth=1).fit(TABLE, LABELS))
    assert isinstance(clone(own).loss, Mistakes)
    tuned = obtrees.TAOClassifierCV(scoring=accuracy, cv=2, alphas=[1], max_depth=1)
    assert round_trip(tuned.fit(TABLE, LABELS)).scoring is accuracy


def test_a_forest_keeps_its_out_of_bag_predictions_and_one_encoding(tmp_path):
    forest = obtrees.TAOForestClassifier(3, max_depth=2, random_state=0).fit(TABLE, LABELS)
    joblib.dump(forest, tmp_path / "forest.joblib")
    for twin in (round_trip(forest), joblib.load(tmp_path / "forest.joblib", mmap_mode="r")):
        np.testing.assert_array_equal(twin.oob_decision_function_, forest.oob_decision_function_)
        assert np.array_equal(outputs(twin), outputs(forest))
        assert all(member.encoding_ is twin.encoding_ for member in twin.estimators_)
