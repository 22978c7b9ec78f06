import json

import pandas as pd
import pytest
import requests
from fill_cache import fill_cache

import scsign as ss


@pytest.fixture(autouse=True)
def requested(monkeypatch, tmp_path):
    """An empty cache and no network. Gives the addresses that were asked for."""
    addresses = []

    def refuse(url, **_):
        addresses.append(url)
        raise requests.ConnectionError("offline")

    monkeypatch.setattr(requests, "get", refuse)
    monkeypatch.setenv("SCSIGN_CACHE", str(tmp_path / "cache"))
    return addresses


@pytest.fixture
def cache(shared, tmp_path):
    fill_cache(shared, tmp_path / "cache")
    return tmp_path / "cache"


@pytest.mark.usefixtures("cache")
def test_baxter_crc(study):
    adata, expected = ss.datasets.baxter_crc(), study("baxter_otu")
    assert adata.to_df().to_dict() == expected.to_df().to_dict()
    assert adata.obs["dx"].to_dict() == expected.obs["diagnosis"].to_dict()
    assert adata.var.loc["Otu000001", "genus"] == "Blautia"


@pytest.mark.usefixtures("cache")
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_kim_adenoma_survives_h5mu(study, tmp_path):
    mudata = pytest.importorskip("mudata")
    mdata = ss.datasets.kim_adenoma()
    mdata.write(tmp_path / "kim.h5mu")
    back = mudata.read_h5mu(tmp_path / "kim.h5mu")
    assert {key: modality.shape for key, modality in back.mod.items()} == {
        "taxa": (240, 499),
        "metabolites": (240, 462),
    }
    assert back.obs["Study.Group"].to_dict() == study("kim_adenoma").obs["group"].to_dict()
    assert back["taxa"].var["genus"].iloc[0] == "Actinomyces"
    pd.testing.assert_frame_equal(back["metabolites"].to_df(), mdata["metabolites"].to_df())


@pytest.mark.parametrize(("example", "name"), [("baxter", "baxter_crc"), ("kim_adenoma", "kim_adenoma")])
def test_altered_file_is_fetched_from_its_commit(shared, cache, requested, example, name):
    manifest = json.loads((shared / "formats/manifest.json").read_text())
    source = next(entry["source"] for entry in manifest if entry["example"] == example)
    (cache / name / "metadata.tsv").write_text("id\na\n")
    with pytest.raises(OSError, match="Could not download"):
        getattr(ss.datasets, name)()
    path = next(path for path in source["paths"] if path.endswith("metadata.tsv"))
    assert requested == [f"https://raw.githubusercontent.com/{source['repository']}/{source['commit']}/{path}"]


def test_offline_message_names_the_cache():
    with pytest.raises(OSError, match=r"To work offline, put .*metadata\.tsv in .*baxter_crc"):
        ss.datasets.baxter_crc()
