"""Forests, linear leaves and small trees on Letter and MNIST: accuracy against parameters, with one seed."""

from harness import Record, fit_and_score, in_parallel, write_results

from obtrees import TAOClassifier, TAOForestClassifier, load_dataset
from obtrees.study.costs import cost

FORESTS = {
    "mnist": [
        {"effort": "high", "max_samples": 0.9, "max_depth": 10, "alpha": 0.1},
        {},
        {"n_estimators": 5, "effort": "high", "max_depth": 8, "alpha": 3},
    ],
    "letter": [
        {},
        {"effort": "high", "max_samples": 0.9},
        {"effort": "high", "max_samples": 0.9, "n_estimators": 100},
        {"n_estimators": 5, "effort": "high", "alpha": 1},
    ],
}
LINEAR = {"leaves": "linear", "loss": "log_loss", "effort": "high"}
TREES = {
    "mnist": [LINEAR | {"max_depth": 6, "alpha": 0.3}, {"max_depth": 8, "alpha": 3}],
    "letter": [{"max_depth": 11, "alpha": 0.2, "effort": "high"}, LINEAR | {"max_depth": 11, "alpha": 0.05}],
}


def measure(dataset: str, is_forest: bool, settings: Record) -> list[Record]:
    data = load_dataset(dataset)
    model = (TAOForestClassifier if is_forest else TAOClassifier)(random_state=0, **settings)
    written = ", ".join(f"{name}={value!r}" for name, value in settings.items())
    labels = {
        "dataset": dataset,
        "model": "forest" if is_forest else "one tree",
        "settings": written or "defaults",
    }
    return [labels | fit_and_score(model, data) | {"parameters": cost(model, data.X_test[:100]).nonzeros}]


if __name__ == "__main__":
    kinds = (True, FORESTS), (False, TREES)
    jobs = [
        (name, is_forest, settings)
        for name in FORESTS
        for is_forest, all_of in kinds
        for settings in all_of[name]
    ]
    write_results("forests", in_parallel(measure, jobs))
