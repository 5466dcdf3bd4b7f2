"""Sums, forests and single trees on Letter and MNIST: accuracy against parameters, with one seed."""

from harness import Record, fit_and_score, in_parallel, warm_up_all, write_results

from obtrees import TAOBoostingClassifier, TAOClassifier, TAOForestClassifier, load_dataset

KINDS = {"one tree": TAOClassifier, "forest": TAOForestClassifier, "sum": TAOBoostingClassifier}
CASES: list[tuple[str, str, Record]] = [
    ("mnist", "sum", {"max_parameters": 65_000}),
    ("letter", "sum", {"effort": "high"}),
    ("letter", "sum", {"max_parameters": 27_000}),
    ("mnist", "one tree", {"loss": "zero_one", "max_depth": 8, "alpha": 3}),
    ("letter", "forest", {}),
    ("letter", "one tree", {}),
    ("letter", "one tree", {"leaves": "linear"}),
    ("letter", "one tree", {"loss": "zero_one", "max_depth": 11, "alpha": 0.2}),
]


def measure(dataset: str, kind: str, settings: Record) -> list[Record]:
    warm_up_all()
    model = KINDS[kind](random_state=0, **settings)
    written = ", ".join(f"{name}={value!r}" for name, value in settings.items())
    labels = {"dataset": dataset, "model": kind, "settings": written or "defaults"}
    return [labels | fit_and_score(model, load_dataset(dataset)) | {"parameters": model.n_parameters_}]


if __name__ == "__main__":
    write_results("forests", in_parallel(measure, CASES))
