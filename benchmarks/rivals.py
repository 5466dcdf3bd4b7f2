"""The other libraries' trees behind one interface, each with the three settings that it may choose from."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from harness import Record, size_of
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier


class Rival:
    """A classifier for float rows and class numbers. `depth` is the one that our soft tree gets."""

    trials: ClassVar[list[Record]]
    model: Any

    def __init__(self, seed: int, depth: int, **settings: Any) -> None:
        self.seed, self.depth, self.settings = seed, depth, settings

    def build(self) -> Any:
        raise NotImplementedError

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        self.model = self.build()
        self.model.fit(X, y)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model.predict(X)

    def size(self, X: np.ndarray) -> Record:
        return size_of(self.model, X)


def _counted(terms: list[int]) -> Record:
    """Count as `Tree.n_nonzero` does, from the terms of each split: a bias each, and a label per leaf."""
    return {"leaves": len(terms) + 1, "nonzeros": sum(terms) + 2 * len(terms) + 1}


class Cart(Rival):
    trials: ClassVar = [{}, {"criterion": "entropy"}, {"criterion": "entropy", "min_samples_leaf": 8}]

    def build(self) -> Any:
        return DecisionTreeClassifier(random_state=self.seed, **self.settings)


class Forest(Rival):
    trials: ClassVar = [{}]  # the yardstick of the fit times, so always as it comes

    def build(self) -> Any:
        return RandomForestClassifier(100, random_state=self.seed)


class STree(Rival):
    trials: ClassVar = [{}, {"C": 0.2}, {"C": 7}]

    def build(self) -> Any:
        from stree import Stree

        return Stree(random_state=self.seed, **self.settings)

    def size(self, X: np.ndarray) -> Record:
        splits = [node for node in self.model if not node.is_leaf()]
        return _counted(
            [np.count_nonzero(node._clf.coef_[max(node._partition_column, 0)]) for node in splits]
        )


class ObliqueTree(Rival):
    trials: ClassVar = [{}, {"min_samples_leaf": 5}, {"n_pair": 3}]

    def build(self) -> Any:
        from obliquetree import Classifier

        return Classifier(random_state=self.seed, **self.settings)

    def size(self, X: np.ndarray) -> Record:
        from obliquetree.utils import export_tree

        def terms(node: Record) -> Iterator[int]:
            if not node["is_leaf"]:
                yield len(node["features"]) if node["is_oblique"] else 1
                yield from (*terms(node["left"]), *terms(node["right"]))

        return _counted(list(terms(export_tree(self.model)["tree"])))


class Ydf(Rival):
    trials: ClassVar = [
        {},
        {"validation_ratio": 0.0, "min_examples": 2},
        {"sparse_oblique_projection_density_factor": 4.0, "sparse_oblique_weights": "CONTINUOUS"},
    ]

    def fit(self, X: np.ndarray, y: np.ndarray) -> None:
        import ydf

        fixed = {"split_axis": "SPARSE_OBLIQUE", "max_depth": 30, "num_threads": 1}
        learner = ydf.CartLearner(label="y", random_seed=self.seed, **fixed, **self.settings)
        self.model = learner.train({"x": X, "y": y}, verbose=0)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model.predict_class({"x": X}, num_threads=1).astype(int)

    def size(self, X: np.ndarray) -> Record:
        def terms(node: Any) -> Iterator[int]:
            if not node.is_leaf:
                yield len(getattr(node.condition, "attributes", [0]))
                yield from (*terms(node.pos_child), *terms(node.neg_child))

        return _counted(list(terms(self.model.get_tree(0).root)))


class NeuralTrees(Rival):
    # The short schedule comes first, since the others may not fit in the time limit.
    trials: ClassVar = [{"max_epochs": 8, "learning_rate": 0.03}, {}, {"learning_rate": 0.05}]

    def build(self) -> Any:
        import torch
        from neural_trees import SoftDecisionTree

        torch.set_num_threads(1)
        return SoftDecisionTree(depth=self.depth, batch_size=256, random_state=self.seed, **self.settings)

    def size(self, X: np.ndarray) -> Record:
        gates, leaves = self.model.model_.gates, 2**self.depth
        in_leaves = leaves * len(self.model.classes_)
        return {"leaves": leaves, "nonzeros": gates.weight.numel() + gates.bias.numel() + in_leaves}


RIVALS: dict[str, type[Rival]] = {
    "CART": Cart,
    "random forest": Forest,
    "STree": STree,
    "obliquetree": ObliqueTree,
    "YDF oblique": Ydf,
    "neural-trees": NeuralTrees,
}
PACKAGES = ("stree", "obliquetree", "ydf", "neural-trees")
