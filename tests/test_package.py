import ast
import doctest
import inspect
import os
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from threadpoolctl import threadpool_info

import scsign as ss
from scsign._counts.blocks import serial_blas
from scsign._methods import METHODS

SOURCE = Path(ss.__file__).parent
PUBLIC = {
    f"{space}.{name}": getattr(getattr(ss, space), name)
    for space in ("io", "pp", "tl", "get", "pl", "sim", "datasets")
    for name in getattr(ss, space).__all__
}
OUTER = {f"scsign.{name}" for name in ("io", "pp", "tl", "get", "pl", "sim", "datasets", "cli")}
LAYERS = ["_kernels", "_taxonomy", "_design", "_counts", "_infer", "_methods", "_many", "_data"]


def imports_of(layer):
    for path in (SOURCE / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_layers_import_only_downwards(layer):
    forbidden = (
        {
            f"scsign.{name}"
            for name in [*LAYERS[LAYERS.index(layer) + 1 :], "_run", "_screening", "_permuting", "_report"]
        }
        | OUTER
        | {"matplotlib"}
    )
    forbidden |= set() if layer == "_data" else {"anndata", "mudata"}
    names = list(imports_of(layer))
    assert names
    assert not [name for name in names if any(f"{name}.".startswith(f"{prefix}.") for prefix in forbidden)]


def test_no_import_circle_in_data():
    modules = {f"scsign._data.{path.stem}": path for path in (SOURCE / "_data").glob("*.py")}
    graph = {
        name: {node.module for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.ImportFrom)}
        for name, path in modules.items()
    }
    assert set(modules) <= set(TopologicalSorter(graph).static_order())


def test_what_is_imported_is_declared_and_the_reverse():
    def needed(extra):
        requirements = map(Requirement, metadata.requires("scsign"))
        return {own.name for own in requirements if own.marker is None or own.marker.evaluate({"extra": extra})}

    lazy = re.findall(r'import_extra\("(\w+)"', "".join(path.read_text("utf-8") for path in SOURCE.rglob("*.py")))
    modules = {name.partition(".")[0] for name in [*imports_of(""), *lazy]} - sys.stdlib_module_names - {"scsign"}
    owners = metadata.packages_distributions()
    imported = {canonicalize_name(owners[name][0]) for name in modules}
    declared = set().union(*map(needed, ["biom", "xlsx", "mudata", "dask"]))
    assert imported == declared - {"xarray"}  # which anndata imports for us, to read lazily


def test_blas_is_really_held_to_one_thread():
    with serial_blas():
        assert {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"} == {1}


def test_no_method_imports_another():
    folders = {path.parent.name for path in SOURCE.glob("_methods/*/__init__.py")}
    assert len(folders) == len(METHODS)
    for folder in folders:
        used = {name.split(".")[2] for name in imports_of(f"_methods/{folder}") if name.startswith("scsign._methods.")}
        assert used & folders == {folder}


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import scsign", ["numba", "matplotlib", "scipy", "anndata"]),
        ("import scsign.cli", ["numba", "pandas", "scipy"]),
        ("import scsign._methods.sign.fit", ["anndata", "matplotlib"]),
        ("import scsign; scsign.io", ["matplotlib"]),
        ("import scsign; scsign.tl", ["matplotlib", "scanpy", "mudata", "statsmodels"]),
    ],
)
@pytest.mark.slow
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
    assert sum(parameter.kind != parameter.KEYWORD_ONLY for parameter in parameters) <= 2 + (name == "pp.composition")
    lines = inspect.getdoc(function).splitlines()
    documented = {word for line in lines if not line.startswith(" ") for word in line.split(", ")}
    assert {parameter.name for parameter in parameters} <= documented
    assert f"   {name}\n" in (Path(__file__).parents[1] / "docs" / "api.md").read_text()


@pytest.mark.parametrize("name", PUBLIC)
@pytest.mark.slow
def test_examples_run(name, tmp_path, monkeypatch):
    import matplotlib.pyplot as plt

    monkeypatch.chdir(tmp_path)
    (example,) = doctest.DocTestFinder().find(PUBLIC[name], name, globs={})
    assert example.examples
    assert doctest.DocTestRunner().run(example).failed == 0
    plt.close("all")
