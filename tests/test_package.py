import ast
import doctest
import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest

import scsign as ss

SOURCE = Path(ss.__file__).parent
PUBLIC = {
    f"{space}.{name}": getattr(getattr(ss, space), name)
    for space in ("io", "pp", "tl", "get", "pl", "sim", "datasets")
    for name in getattr(ss, space).__all__
}
OUTER = {f"scsign.{name}" for name in ("io", "pp", "tl", "get", "pl", "sim", "datasets", "cli")}


def imports_of(layer):
    for path in (SOURCE / layer).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    ("layer", "forbidden"),
    [
        ("_kernels", {"anndata", "mudata", "matplotlib", "scsign._stats", "scsign._data", *OUTER}),
        ("_stats", {"anndata", "mudata", "matplotlib", "scsign._data", *OUTER}),
        ("_data", {"matplotlib", *OUTER}),
    ],
)
def test_layers_import_only_downwards(layer, forbidden):
    names = list(imports_of(layer))
    assert names
    assert not [name for name in names if any(f"{name}.".startswith(f"{prefix}.") for prefix in forbidden)]


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import scsign", ["numba", "matplotlib", "scipy", "anndata"]),
        ("import scsign._methods.sign.default", ["anndata", "matplotlib"]),
        ("import scsign; scsign.tl", ["matplotlib", "scanpy", "mudata", "statsmodels"]),
    ],
)
def test_slow_imports_wait_until_they_are_needed(code, absent):
    check = f"{code}; import sys; print([name for name in {absent} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "[]"


def test_kernels_compile_where_nothing_is_writable():
    # numba raises the same error on a read-only install as when it is given no usable place for its cache.
    code = "from scsign._kernels.sorting import sort_key as key; print(key(2.0) > key(1.0), key.stats.cache_path)"
    variables = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    assert subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables, text=True) == "True None\n"


@pytest.mark.parametrize("name", PUBLIC)
def test_public_functions_are_alike_and_documented(name):
    function = PUBLIC[name]
    parameters = inspect.signature(function).parameters.values()
    assert sum(parameter.kind != parameter.KEYWORD_ONLY for parameter in parameters) <= 2
    lines = inspect.getdoc(function).splitlines()
    documented = {word for line in lines if not line.startswith(" ") for word in line.split(", ")}
    assert {parameter.name for parameter in parameters} <= documented
    assert f"   {name}\n" in (Path(__file__).parents[1] / "docs" / "api.md").read_text()


@pytest.mark.parametrize("name", PUBLIC)
def test_examples_run(name, tmp_path, monkeypatch):
    import matplotlib.pyplot as plt

    monkeypatch.chdir(tmp_path)
    (example,) = doctest.DocTestFinder().find(PUBLIC[name], name, globs={})
    assert example.examples
    assert doctest.DocTestRunner().run(example).failed == 0
    plt.close("all")
