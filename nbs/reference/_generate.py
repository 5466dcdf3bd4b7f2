"""Write the reference: a page for each public name from its docstring, and for each command from its help.

`make export` runs this to write the pages. `make docs` runs it with the built site's folder, to give every
argument an entry of its own in the site's search.
"""

import argparse
import inspect
import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, get_args

from nbdev.showdoc import BasicMarkdownRenderer, show_doc
from numpydoc.docscrape import NumpyDocString

import obtrees
from obtrees.cli.__main__ import _parser

FOLDER = Path(__file__).parent
LINE_LENGTH = 90
NOTICE = "<!-- Written by _generate.py. Edit the docstring or the help text, and run `make export`. -->"


class Entry(NamedTuple):
    """An argument, attribute, method or result."""

    name: str
    facts: list[str]  # such as its type and its default, in Markdown
    meaning: str
    signature: inspect.Signature | None = None  # of a method


class Page(NamedTuple):
    """What the reference says about one public name or command."""

    title: str
    group: str
    summary: str
    usage: str
    about: str
    sections: dict[str, list[Entry]]
    example: str

    @property
    def stem(self) -> str:
        return self.title.replace(" ", "_")


def own_members(cls: type) -> dict[str, Any]:
    """Return the public methods and properties that obtrees gives a class, inherited ones included."""
    ours = [base for base in reversed(cls.__mro__) if base.__module__.startswith("obtrees")]
    members = {name: member for base in ours for name, member in vars(base).items() if name[0] != "_"}
    return {
        name: member
        for name, member in sorted(members.items())
        if inspect.isfunction(member) or isinstance(member, property) or hasattr(member, "attrname")
    }


def call(name: str, signature: inspect.Signature) -> str:
    """Return a call with every argument and its default, on one line if it fits."""
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"]
    line = f"{name}{inspect.Signature(bare)}"
    if len(line) <= LINE_LENGTH:
        return line
    arguments = re.split(r", (?=\*|\w+(?:=|, |$))", line[len(name) + 1 : -1])
    return f"{name}(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"


def prose(lines: Iterable[str]) -> str:
    """Return a docstring's lines as Markdown, in which only backticks have a special meaning."""
    pieces = re.split(r"(`+[^`]*`+)", "\n".join(lines).strip())
    return "".join(p if p.startswith("`") else re.sub(r"([*<$@\\])", r"\\\1", p) for p in pieces)


def entries(section: list[Any], signature: inspect.Signature | None = None) -> list[Entry]:
    """Return a numpydoc section with one entry for each name. Defaults come from the `signature`."""
    found = []
    for names, kind, meaning in section:
        if not meaning and names and signature is None:  # written on one line, as `name : meaning`
            kind, meaning = "", [kind]
        kind = re.sub(r",? *(default\b.*|optional)$", "", kind)
        for name in names.split(", "):
            facts = [prose([kind])] if kind else []
            if signature and (parameter := signature.parameters.get(name)):
                required = parameter.default is parameter.empty
                facts.append("required" if required else f"default `{parameter.default!r}`")
            found.append(Entry(name, facts, prose(meaning)))
    return found


def member_sections(cls: type) -> dict[str, list[Entry]]:
    """Return a class's attributes, among them its properties and those of its bases, and its methods."""
    attributes, methods = {}, []
    for base in (base for base in cls.__mro__ if base.__module__.startswith("obtrees")):
        for entry in entries(NumpyDocString(inspect.getdoc(base) or "")["Attributes"]):
            attributes.setdefault(entry.name, entry)
    for name, member in own_members(cls).items():
        doc = NumpyDocString(inspect.getdoc(getattr(cls, name)) or "")
        meaning = prose([*doc["Summary"], *doc["Extended Summary"]])
        if not inspect.isfunction(member):
            attributes.setdefault(name, Entry(name, [], meaning))
        elif member.__module__.startswith("obtrees") and name != "score":
            arguments = entries(doc["Parameters"], signature := inspect.signature(member))
            details = "".join(f"<br>`{a.name}` ({'; '.join(a.facts)}): {a.meaning}" for a in arguments)
            methods.append(Entry(name, [], meaning + details, signature))
    if hasattr(cls, "score"):
        measure = "accuracy" if hasattr(cls, "predict_proba") else "R²"
        methods.append(
            Entry("score", [], f"Return the {measure}, as in scikit-learn.", inspect.signature(cls.score))
        )
    return {"Attributes": list(attributes.values()), "Methods": methods}


class Renderer(BasicMarkdownRenderer):
    """nbdev's renderer, extended to the numpydoc sections that it leaves out."""

    def __init__(self, sym: Any, **options: Any) -> None:
        try:
            super().__init__(sym, **options)
        except NameError:  # an annotation names an optional package, which only type checkers import
            self.sig = inspect.signature(sym)

    def page(self) -> Page:
        doc = NumpyDocString(inspect.getdoc(self.sym))
        sections = {"Parameters": entries(doc["Parameters"], self.sig)}
        sections |= {title: entries(doc[title]) for title in ("Returns", "Raises")}
        if inspect.isclass(self.sym):
            sections |= member_sections(self.sym)
        result = self.sig.return_annotation
        for kind in get_args(result) or [result]:
            is_ours = inspect.isclass(kind) and kind.__module__.startswith("obtrees.")
            if is_ours and kind.__name__ not in obtrees.__all__ and not hasattr(kind, "fit"):
                sections |= {f"{k} of `{kind.__name__}`": v for k, v in member_sections(kind).items()}
        return Page(
            title=self.nm,
            group=self.sym.__module__.split(".")[1],
            summary=" ".join(doc["Summary"]),
            usage=f"```python\n{call(f'obtrees.{self.nm}', self.sig)}\n```",
            about=prose([*doc["Extended Summary"], "", *doc["Notes"]]),
            sections=sections,
            example="```python\n" + "\n".join(doc["Examples"]) + "\n```" if doc["Examples"] else "",
        )


def commands() -> dict[str, argparse.ArgumentParser]:
    """Return the parser of each command."""
    return next(action.choices for action in _parser()._actions if action.dest == "command")


def examples_of(parser: argparse.ArgumentParser) -> list[str]:
    return re.findall(r"(?m)^\s*(obtrees .*)$", parser.epilog or "")


def option(action: argparse.Action) -> Entry:
    facts = ["a switch" if action.nargs == 0 else f"`{action.metavar or action.dest.upper()}`"]
    if action.type in (int, float):
        facts.append(action.type.__name__)
    if action.choices:
        facts = [" or ".join(f"`{choice}`" for choice in action.choices)]
    if action.required:
        facts.append("required")
    elif action.nargs != 0 and action.default not in (None, []) and "default" not in (action.help or ""):
        facts.append(f"default `{action.default}`")
    if not action.option_strings:
        return Entry(facts[0].strip("`"), facts[1:], prose([(action.help or "") % vars(action)]))
    return Entry(action.option_strings[-1], facts, prose([(action.help or "") % vars(action)]))


def command_page(parser: argparse.ArgumentParser) -> Page:
    sections = {
        str(group.title).capitalize(): [option(a) for a in group._group_actions if a.dest != "help"]
        for group in parser._action_groups
    }
    summary, _, about = inspect.cleandoc(parser.description or "").partition("\n\n")
    needed = [a for a in parser._actions if a.required or not a.option_strings]
    usage = argparse.HelpFormatter(parser.prog, width=200)
    usage.add_usage(None, needed, [], prefix="")
    return Page(
        title=parser.prog,
        group="cli",
        summary=" ".join(summary.split()),
        usage=f"```sh\n{usage.format_help().strip()} [options]\n```",
        about=prose([about]),
        sections=sections,
        example="```sh\n" + "\n".join(examples_of(parser)) + "\n```" if examples_of(parser) else "",
    )


GROUPS = {
    "hard": "Hard trees",
    "sums": "Sums of trees",
    "soft": "Soft trees",
    "inspection": "Reading a tree",
    "export": "Exporting",
    "models": "Loading and building models",
    "core": "Loading and building models",
    "tables": "Data",
    "study": "The study",
    "cli": "Commands",
}


def pages() -> list[Page]:
    """Return every page, in the order of the sidebar."""
    names = [show_doc(getattr(obtrees, name), Renderer, name).page() for name in obtrees.__all__]
    return sorted([*names, *map(command_page, commands().values())], key=lambda p: [*GROUPS].index(p.group))


def anchor(name: str) -> str:
    return "item-" + re.sub(r"\W+", "-", name).strip("-")


def shown(entry: Entry) -> str:
    return " ".join(call(entry.name, entry.signature).split()) if entry.signature else entry.name


def bullet(entry: Entry) -> str:
    name = [f'<span id="{anchor(entry.name)}"></span>**`{shown(entry)}`**'] if entry.name else []
    lines = filter(None, [" · ".join(name + entry.facts), " ".join(entry.meaning.split())])
    return "- " + "<br>\n  ".join(lines)


def front_matter(title: str, summary: str, order: int) -> str:
    # Without `smart`, quotes and the dashes of options stay as they must be typed.
    fields = {"title": title, "description": prose([summary]), "order": order, "from": "markdown-smart"}
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items()]
    return "\n".join(["---", *lines, "---", "", NOTICE])


def markdown(page: Page, order: int) -> str:
    parts = [front_matter(page.title, page.summary, order), page.usage, page.about]
    for title, section in page.sections.items():
        parts += [f"## {title}", *map(bullet, section)] if section else []
    parts += ["## Example", page.example] if page.example else []
    return "\n\n".join(filter(None, parts)) + "\n"


def contents(all_pages: list[Page]) -> str:
    parts = [front_matter("Reference", "Every public name and command, with its arguments.", 0)]
    for title in dict.fromkeys(GROUPS.values()):
        members = [page for page in all_pages if GROUPS[page.group] == title]
        lines = [f"- [`{page.title}`]({page.stem}.md): {prose([page.summary])}" for page in members]
        parts += [f"## {title}", "\n".join(lines)]
    return "\n\n".join(parts) + "\n"


def write_pages() -> None:
    all_pages = pages()
    for old in FOLDER.glob("*.md"):
        old.unlink()
    (FOLDER / "index.md").write_text(contents(all_pages), encoding="utf-8")
    for order, page in enumerate(all_pages, start=1):
        (FOLDER / f"{page.stem}.md").write_text(markdown(page, order), encoding="utf-8")


def search_items(page: Page) -> Iterator[dict[str, str]]:
    """Yield an item for each entry. Only an argument has its bare name as the heading, and so ranks first."""
    for title, section in page.sections.items():
        for entry in (entry for entry in section if entry.name):
            is_argument = title == "Parameters" or page.group == "cli"
            heading = entry.name if is_argument else f"{title.replace('`', '')}: {shown(entry)}"
            href = f"reference/{page.stem}.html#{anchor(entry.name)}"
            text = re.sub(r"[`\\]|<br>.*", "", " ".join(entry.meaning.split()))
            yield {"objectID": href, "href": href, "title": page.title, "section": heading, "text": text}


def add_to_search(site: Path) -> None:
    """Add the entries to Quarto's index, which holds whole sections. Among equal matches the first wins."""
    index = site / "search.json"
    others = [item for item in json.loads(index.read_text(encoding="utf-8")) if "#item-" not in item["href"]]
    others.sort(key=lambda item: not item["href"].startswith("reference/"))
    added = [item for page in pages() for item in search_items(page)]
    index.write_text(json.dumps(added + others), encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        add_to_search(Path(sys.argv[1]))
    else:
        write_pages()
