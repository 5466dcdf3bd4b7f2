"""Accuracy, time and peak memory on TF-IDF matrices, each fit in a process of its own. Needs Linux.

The larger variants have ten times the rows, as copies that each lose a random tenth of their entries, or ten
times the columns, by giving each word ten columns and each of its occurrences a random one of them.
"""

import os
import time
from pathlib import Path
from typing import Any

import numpy as np
from harness import Record, write_results
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.tree import DecisionTreeClassifier
from speed import in_new_process, resident_megabytes
from threadpoolctl import threadpool_limits

from obtrees import TAOClassifier
from obtrees.tables.datasets import Split

MODELS: dict[str, Any] = {
    "TAO": TAOClassifier(random_state=0),
    "CART": DecisionTreeClassifier(random_state=0),
    "logistic regression, tuned": GridSearchCV(
        LogisticRegression(), {"C": [1, 10, 100]}, cv=ShuffleSplit(1, test_size=0.2, random_state=0)
    ),
}


def load(corpus: str) -> Split:
    arrays = np.load(Path(os.environ["OBTREES_DATA"], "sparse", f"{corpus}.npz"))

    def counts(part: str) -> Any:
        data, indices, starts = (arrays[f"{part}_{name}"] for name in ("data", "indices", "indptr"))
        shape = len(starts) - 1, int(arrays["n_features"])
        return sparse.csr_array((data.astype(float), indices.astype("i4"), starts.astype("i4")), shape)

    tfidf = TfidfTransformer().fit(counts("train"))
    return Split(
        *(tfidf.transform(counts(part)) for part in ("train", "test")), arrays["y_train"], arrays["y_test"]
    )


def varied(data: Split, variant: str) -> Split:
    rng = np.random.default_rng(0)
    if variant == "ten times the rows":
        X = sparse.vstack([data.X_train] * 10, format="csr")
        X.data *= rng.random(X.nnz) > 0.1
        X.eliminate_zeros()
        return data._replace(X_train=X, y_train=np.tile(data.y_train, 10))

    def spread(X: Any) -> Any:
        columns = 10 * X.indices + rng.integers(10, size=X.nnz, dtype=np.int32)
        return sparse.csr_array((X.data, columns, X.indptr), (X.shape[0], 10 * X.shape[1]))

    return Split(*map(spread, data[:2]), *data[2:]) if variant == "ten times the columns" else data


def measure(corpus: str, variant: str, name: str) -> Record:
    data, model = varied(load(corpus), variant), MODELS[name]
    with threadpool_limits(1):
        if name == "TAO":  # loads the kernels
            model.fit(data.X_train[::40], data.y_train[::40])
        start = time.process_time()
        model.fit(data.X_train, data.y_train)
        record = {
            "corpus": corpus,
            "variant": variant,
            "model": name,
            "fit_seconds": time.process_time() - start,
        }
    record |= {
        "accuracy": 100 * model.score(data.X_test, data.y_test),
        "megabytes": resident_megabytes("VmHWM"),
    }
    return record | {"parameters": getattr(model, "n_parameters_", np.nan)}


if __name__ == "__main__":
    in_new_process(measure, "movie_polarity", "as it is", "TAO")  # so that no measured process compiles
    jobs = [(corpus, "as it is", name) for corpus in ("movie_polarity", "newsgroups20") for name in MODELS]
    jobs += [("movie_polarity", "ten times the rows", "TAO")]
    jobs += [(corpus, "ten times the columns", "TAO") for corpus in ("movie_polarity", "newsgroups20")]
    write_results("sparse_text", [in_new_process(measure, *job) for job in jobs])
