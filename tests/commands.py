"""Run the `obtrees` command in this process, and read what it prints."""

import re
from types import SimpleNamespace

from obtrees.cli import main


def runner(capsys):
    def run(command):
        try:
            status = main(command.split())
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


def figures(output):
    """Return each score of a report, followed by the baseline's if it is given."""
    pairs = [line.split(": ") for line in output.partition("\n\n")[0].splitlines() if ": " in line]
    return {name: [float(x) for x in re.findall(r"-?\d+\.\d+", text)] for name, text in pairs}
