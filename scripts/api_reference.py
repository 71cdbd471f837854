"""Write docs/api.md from the docstrings of the public names.

It reads the source without importing it, so every version of Python gives the same page.
"""

import ast
import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "syncrank_jax"
PAGE = ROOT / "docs" / "api.md"
WIDTH = 100
SECTIONS = {
    "ranking": "Ranking comparisons",
    "sync": "Solvers and operators",
    "metrics": "Metrics",
    "models": "Random instances",
    "experiments": "Experiments",
    "active": "Choosing whom to compare",
    "plots": "Figures",
    "errors": "Errors",
}
PREFACE = """\
# API reference

Every name here is reached as `sr.NAME` after `import syncrank_jax as sr`. The examples run as
tests, with `jax`, `jax.numpy as jnp` and the name itself already imported.

`python scripts/api_reference.py` writes this page from the docstrings. Edit those, not the page."""


def public_names() -> Iterator[tuple[str, str]]:
    """Each module and name in the package's stub."""
    for node in ast.parse((PACKAGE / "__init__.pyi").read_text("utf-8")).body:
        if isinstance(node, ast.ImportFrom) and node.module:
            yield from ((node.module, alias.name) for alias in node.names)


def definitions(body: list[ast.stmt]) -> Iterator[tuple[str, ast.stmt, str]]:
    """Each name that a module or class defines, with its node and its docstring."""
    for node, after in zip_longest(body, body[1:]):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name, node, ast.get_docstring(node) or ""
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            following = ast.Module([after] if after else [], [])
            yield ast.unparse(target), node, ast.get_docstring(following) or ""


def signature(function: ast.FunctionDef) -> str:
    parts = re.sub(r"^self(, )?", "", ast.unparse(function.args))
    parts = re.sub(r"(?<=[\w\]])=(?=\S)", " = ", parts)
    returns = f" -> {ast.unparse(function.returns)}" if function.returns else ""
    line = f"{function.name}({parts}){returns}"
    if len(line) > WIDTH:
        one_a_line = re.sub(r", (?=\*|\w+: )", ",\n    ", parts)
        line = f"{function.name}(\n    {one_a_line},\n){returns}"
    return f"```text\n{line}\n```"


def prose(docstring: str) -> Iterator[str]:
    """A docstring's paragraphs as Markdown."""
    for paragraph in docstring.split("\n\n"):
        heading, _, rest = paragraph.partition("\n")
        if paragraph.startswith(">>>"):
            yield f"```pycon\n{paragraph}\n```"
        elif heading == "Args:":
            entries = re.split(r"\n(?= {4}\S)", rest)
            yield "\n".join(bullet(*entry.split(":", 1)) for entry in entries)
        elif paragraph:
            yield paragraph


def bullet(name: str, text: str) -> str:
    return f"- `{name.strip()}`" + (": " + " ".join(text.split()) if text else "")


def members(cls: ast.ClassDef) -> Iterator[str]:
    """A class's fields and properties as one list, then its methods."""
    fields, methods = [], []
    for name, node, docstring in definitions(cls.body):
        if name.startswith("_") and name != "__init__":
            continue
        if not isinstance(node, ast.FunctionDef):
            fields.append(bullet(name, docstring))
        elif any("property" in ast.unparse(decorator) for decorator in node.decorator_list):
            fields.append(bullet(name, docstring.split("\n\n")[0]))
        elif docstring or name == "__init__":
            node.name = cls.name if name == "__init__" else f"{cls.name}.{name}"
            methods += [signature(node), *prose(docstring)]
    if fields:
        yield "\n".join(fields)
    yield from methods


def entry(module: str, wanted: str) -> Iterator[str]:
    path = PACKAGE.joinpath(*module.split("."))
    source = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text("utf-8")
    found = {name: (node, text) for name, node, text in definitions(ast.parse(source).body)}
    node, docstring = found[wanted]
    if not docstring:
        raise SystemExit(f"The public name {module}.{wanted} needs a docstring.")
    yield f"### {wanted}"
    if isinstance(node, ast.FunctionDef):
        yield signature(node)
    yield from prose(docstring)
    if isinstance(node, ast.ClassDef):
        yield from members(node)


def page() -> str:
    sections: dict[str, list[tuple[str, str]]] = {title: [] for title in SECTIONS.values()}
    for module, name in sorted(public_names(), key=lambda pair: (pair[1][0].isupper(), pair[1])):
        sections[SECTIONS[module.split(".")[0]]].append((module, name))
    contents, blocks = ["| Topic | Names |", "|---|---|"], []
    for title, names in sections.items():
        links = ", ".join(f"[{name}](#{name.lower()})" for _, name in names)
        contents.append(f"| {title} | {links} |")
        blocks += [f"## {title}", *(block for pair in names for block in entry(*pair))]
    return "\n\n".join([PREFACE, "\n".join(contents), *blocks]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
