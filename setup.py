"""Build the package from the metadata in settings.ini."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import find_packages, setup

parser = ConfigParser(delimiters=["="])
parser.read("settings.ini", encoding="utf-8")
settings = parser["DEFAULT"]

setup(
    name=settings["lib_name"],
    version=settings["version"],
    description=settings["description"],
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    author=settings["author"],
    keywords=settings["keywords"].split(),
    license="MIT",
    python_requires=f">={settings['min_python']}",
    packages=find_packages(include=["obtrees", "obtrees.*"]),
    package_data={"obtrees": ["data/*", "py.typed"]},
    include_package_data=False,
    install_requires=settings["requirements"].split(),
    extras_require={
        extra: settings[f"{extra}_requirements"].split() for extra in ("onnx", "dask", "lab", "dev", "bench")
    },
    entry_points={"console_scripts": settings["console_scripts"].split()},
)
