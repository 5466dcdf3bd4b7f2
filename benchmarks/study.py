"""Run the full soft-versus-hard study, and keep the result files that nbs/study/7_verdict.ipynb draws on.

A stopped run resumes. The cache and the HTML reports stay in build/study.
"""

import argparse
import json
import shlex
import shutil
import sys
from pathlib import Path

from obtrees import compare, load_dataset
from obtrees.study.design import Settings

ROOT = Path(__file__).resolve().parents[1]
DATASETS = ["letter", "pendigits", "satimage", "mnist"]


def run(name: str, settings: Settings, command: str, results: Path) -> bool:
    """Study one data set, write its result files, and return whether every job succeeded."""
    X, X_test, y, y_test = load_dataset(name)
    work = ROOT / "build" / "study"
    found = compare(X, y, X_test=X_test, y_test=y_test, name=name, out=work, settings=settings)
    print(found.summary().partition("\n\nReport:")[0], end="\n\n", flush=True)
    (work / "report.html").replace(work / f"{name}.html")
    folder = results / name
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(work / "results.csv", folder / "results.csv")
    (folder / "run.json").write_text(json.dumps({"command": command} | found.about, indent=1) + "\n")
    return not found.failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=DATASETS, help=f"default: {' '.join(DATASETS)}")
    parser.add_argument("--max-rows", type=int, default=20000, help="rows for training and validation")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--trials", type=int, default=4, help="tuning trials for every model and depth")
    options = parser.parse_args()
    settings = Settings(seeds=tuple(range(options.seeds)), trials=options.trials, max_rows=options.max_rows)
    command = shlex.join(["python", "benchmarks/study.py", *sys.argv[1:]])
    succeeded = [
        run(name, settings, command, ROOT / "benchmarks" / "results" / "study") for name in options.datasets
    ]
    return 0 if all(succeeded) else 1


if __name__ == "__main__":
    sys.exit(main())
