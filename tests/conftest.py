import os
from pathlib import Path

import anndata as ad
import matplotlib
import matplotlib.pyplot as plt
import pandas as pd
import pytest

from scsign.datasets._example import FOLDER

matplotlib.use("Agg")

BUNDLED = Path(__file__).parent / "data"


def read_study(folder):
    counts = pd.read_csv(next(folder.glob("counts.csv*")), index_col=0, converters={0: str})
    obs = pd.read_csv(folder / "obs.csv", index_col=0, converters={0: str})
    var_file = next(folder.glob("var.csv*"), None)
    var = pd.read_csv(var_file, index_col=0, converters={0: str}) if var_file else pd.DataFrame(index=counts.columns)
    return ad.AnnData(counts.to_numpy().copy(), obs=obs.loc[counts.index], var=var.loc[counts.columns])


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference values, which the repository does not hold."""
    if not os.environ.get("SCSIGN_TEST_DATA"):
        pytest.skip("SCSIGN_TEST_DATA is not set")
    return Path(os.environ["SCSIGN_TEST_DATA"])


@pytest.fixture
def study(request):
    """Load a count table by name. Only `small` is bundled."""

    def load(name):
        return read_study(FOLDER if name == "small" else request.getfixturevalue("shared") / "data" / name)

    return load


@pytest.fixture
def reference(request):
    """Load what an original package returns on a table, indexed by the file's first column."""

    def load(name, file):
        root = BUNDLED if name == "small" else request.getfixturevalue("shared")
        return pd.read_csv(root / "reference" / name / f"{file}.csv", index_col=0, converters={0: str})

    return load


@pytest.fixture
def small(study):
    """72 synthetic samples by 60 taxa; group is ctrl, low or high; t40 is absent from ctrl."""
    return study("small")
