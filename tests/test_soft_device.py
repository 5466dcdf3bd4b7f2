"""The torch path, run on the processor, against the fused kernels."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.datasets import load_wine

from obtrees import SoftTreeClassifier, SoftTreeRegressor
from obtrees.soft import device
from obtrees.soft.training import Settings, Trainer, random_soft_tree

X, y = load_wine(return_X_y=True)
SMALL = {
    "max_depth": 3,
    "alpha": 0.5,
    "weight_decay": 0.1,
    "max_iter": 8,
    "batch_size": 64,
    "random_state": 0,
}


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize(
    ("kind", "options", "target"),
    [
        (SoftTreeClassifier, {}, y),
        (SoftTreeClassifier, {"hardness": 0.7, "noise": 0.3}, y),
        (SoftTreeRegressor, {"noise": 0.1}, X[:, :2]),
    ],
)
def test_torch_trains_the_same_tree_as_the_fused_kernels(optimizer, kind, options, target):
    weight = np.where(np.arange(len(y)) == 0, 30, 1)
    models = [kind(device=name, optimizer=optimizer, **SMALL, **options) for name in ("cpu", "cpu:0")]
    fused, plain = (model.fit(X, target, weight) for model in models)
    np.testing.assert_allclose(fused._outputs(X), plain._outputs(X), atol=2e-3)
    np.testing.assert_allclose(fused.loss_history_, plain.loss_history_, rtol=1e-3)


def test_an_epoch_sends_one_array_and_reads_nothing_until_it_ends(monkeypatch):
    # Tensors on torch's "meta" device have shapes but no values, so any read from them raises an error.
    monkeypatch.setattr(device, "check_device", lambda name: None)
    rng, settings = (
        np.random.default_rng(0),
        Settings(1.0, batch_size=64, device="meta", noise=1, hardness=0.5),
    )
    trainer = Trainer(random_soft_tree(2, 13, 3, rng), X, y, np.ones(len(y)), settings, rng)
    assert all(part.is_meta for part in trainer.data)
    sent, read, place = [], [], trainer.stepper.place
    monkeypatch.setattr(trainer.stepper, "place", lambda array: sent.append(array.shape) or place(array))
    monkeypatch.setattr(torch.Tensor, "tolist", lambda tensor: read.append(tensor.shape) or [0, 0, 0])
    trainer.epoch()
    assert (trainer.n_steps, sent, read) == (3, [(178,)], [(3,)])


def test_the_devices_own_memory_is_checked(monkeypatch):
    monkeypatch.setattr(device, "free_bytes", lambda name: 2**20)
    with pytest.raises(ValueError, match=r"memory on cpu:0.*deepest that fits is max_depth=6"):
        SoftTreeClassifier(max_depth=10, device="cpu:0").fit(X, y)


def test_prediction_on_a_device_agrees_whatever_the_units():
    rows, target = X + 1e9, 1e-60 * (1e6 + X[:, 0])
    classifier, regressor = (
        SoftTreeClassifier(**SMALL).fit(rows, y),
        SoftTreeRegressor(**SMALL).fit(rows, target),
    )
    there = {"device": torch.device("cpu:0")}
    np.testing.assert_allclose(
        classifier.predict_proba(rows, **there), classifier.predict_proba(rows), atol=1e-4
    )
    assert np.array_equal(classifier.predict(rows, **there), classifier.predict(rows))
    np.testing.assert_allclose(regressor.predict(rows, **there), regressor.predict(rows), rtol=0, atol=1e-64)


def test_a_model_from_an_absent_device_still_predicts():
    model = SoftTreeClassifier(**SMALL).fit(X, y).set_params(device="cuda:99")
    assert model.score(X, y) > 0.9
    with pytest.raises(ValueError, match="cannot use device='cuda:99'"):
        model.predict(X, device="cuda:99")


@pytest.mark.parametrize("number", [0, np.int64(1)])
def test_a_number_names_a_cuda_device(monkeypatch, number):
    def refuse(name):
        raise LookupError(name)

    model = SoftTreeClassifier(**SMALL).fit(X, y)
    monkeypatch.setattr(device, "check_device", refuse)
    with pytest.raises(LookupError, match=f"^cuda:{number}$"):
        model.predict(X, device=number)
    with pytest.raises(LookupError, match=f"^cuda:{number}$"):
        model.set_params(device=number).fit(X, y)


def test_free_memory_is_asked_of_a_device_with_an_index(monkeypatch):
    # torch 2.4 refuses a bare "cuda" in mem_get_info. A tensor made there knows its device's index.
    tensor = SimpleNamespace(device=torch.device("cuda:1"), item=float)
    monkeypatch.setattr(torch, "zeros", lambda size, device: tensor)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda place: {1: (100, 999)}[torch.device(place).index])
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda place: 30)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda place: 10)
    assert device.free_bytes("cuda") == 120
