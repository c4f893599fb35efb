"""How much there is to read: lines of source, numeric constants, words, and circles of imports."""

import ast
import re
from argparse import ArgumentParser
from pathlib import Path

import pandas as pd
from scipy.sparse.csgraph import connected_components

# At the top level of a Python or Cython module, names in capitals and what they are set to.
ASSIGNMENT = re.compile(r"^(?:cdef (?:const )?\w+ )?((?:_?[A-Z][A-Z\d_]*(?:, )?)+) = (.*)", re.M)
NUMBER = re.compile(r"[-(*]*\d")


def n_constants(path):
    assignments = ASSIGNMENT.findall(path.read_text())
    return sum(names.count(",") + 1 for names, value in assignments if NUMBER.match(value))


def circles(package):
    """Return the groups of modules that import each other, even if only for a type or in a call."""
    paths = {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path
        for path in package.rglob("*.py")
    }
    paths = {name.removesuffix(".__init__"): path for name, path in paths.items()}
    imports = pd.DataFrame(False, list(paths), list(paths))
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module in paths:
                for alias in node.names:
                    module = f"{node.module}.{alias.name}"
                    is_kernel = (paths[node.module].parent / f"{alias.name}.pyx").exists()
                    if not is_kernel:
                        imports.loc[name, module if module in paths else node.module] = True
    groups = imports.index.groupby(connected_components(imports.values, connection="strong")[1])
    return [group.tolist() for group in groups.values() if len(group) > 1]


if __name__ == "__main__":
    options = ArgumentParser(description=__doc__)
    options.add_argument("checkout", type=Path, nargs="?", default=Path(__file__).parents[1])
    root = options.parse_args().checkout
    sources = [p for p in root.glob("skspn/**/*") if p.suffix in (".py", ".pyx", ".pxd", ".pyi")]
    print("lines:", sum(path.read_text().count("\n") for path in sources))
    print("constants:", sum(n_constants(path) for path in sources if "plot" not in path.parts))
    print("words:", sum(len(path.read_text().split()) for path in root.glob("doc/*.md")))
    print("circles:", circles(root / "skspn"))
