"""Files from other projects read to the answers in their manifest."""

import json

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from reading import RANKS, contents

import scsign as ss

pytestmark = pytest.mark.slow

BACTEROIDES = "Bacteria Bacteroidetes Bacteroidia Bacteroidales Bacteroidaceae Bacteroides"
ESCHERICHIA = "Bacteria Proteobacteria Gammaproteobacteria Enterobacteriales Enterobacteriaceae Escherichia"
# Each example, with the assigned ranks of its first feature.
EXAMPLES = {
    "phyloseq_dense": ESCHERICHIA,
    "mia_humanization": BACTEROIDES,
    "biom_minimal": "",
    "biom_rich": ESCHERICHIA,
    "file2meco": "Bacteria Firmicutes Bacilli Bacillales",
    "phyloseq_qiime1_gz": "Bacteria Firmicutes Clostridia Clostridiales Ruminococcaceae",
    "moving_pictures": BACTEROIDES,
    "mia": BACTEROIDES,
    "opti_mcc": "Bacteria Bacteroidota Bacteroidia Bacteroidales Bacteroidaceae Phocaeicola",
    "v3_mia": "Bacteria Actinobacteria Actinobacteria Corynebacteriales Corynebacteriaceae Corynebacterium "
    "Corynebacterium_matruchotii",
    "bracken_plot_species": "Actinomyces oris",
    "its": "",
    "htseq_two_samples": "",
    "multiqc_attributes": "",
    "baxter": "Bacteria Firmicutes Clostridia Clostridiales Lachnospiraceae Blautia",
    "kim_adenoma": "Bacteria Actinobacteriota Actinomycetia Actinomycetales Actinomycetaceae Actinomyces",
}


@pytest.fixture
def manifest(shared):
    return {entry["example"]: entry for entry in json.loads((shared / "formats/manifest.json").read_text())}


def test_every_example_is_covered(manifest):
    assert set(manifest) == set(EXAMPLES)


@pytest.mark.filterwarnings("ignore:Renamed columns")
@pytest.mark.parametrize("example", EXAMPLES)
def test_example_reads_to_its_answer(shared, manifest, example, tmp_path):
    table, *others = (shared / "formats" / path for path in manifest[example]["paths"])
    extras = {kind: path for path in others for kind in ("taxonomy", "metadata") if kind in path.name}
    adata = ss.io.read(table, **extras)
    values = np.array(contents(adata)[2])
    found = {
        "n_samples": adata.n_obs,
        "n_features": adata.n_vars,
        "total": values.sum(),
        "first_sample": adata.obs_names[0],
        "first_feature": adata.var_names[0],
        "first_sample_total": values[0].sum(),
        "first_feature_total": values[:, 0].sum(),
        "integer": adata.X.dtype == np.int64,
        "empty_samples": (values.sum(axis=1) == 0).sum(),
        "all_zero_features": (values.sum(axis=0) == 0).sum(),
        "duplicate_features": adata.var_names.duplicated().sum(),
        "summary_rows_total": adata.obs.select_dtypes("number").to_numpy().sum(),
    }
    for key, value in manifest[example]["expected"].items():
        if key in found and value is not None:
            assert found[key] == (pytest.approx(value, rel=1e-12) if isinstance(value, float) else value), key
    assert " ".join(adata.var.filter(RANKS).iloc[0].dropna()) == EXAMPLES[example]
    assert set(manifest[example]["expected"].get("sample_metadata", [])) <= set(adata.obs)

    adata.write_h5ad(tmp_path / "table.h5ad")
    pd.testing.assert_frame_equal(ad.read_h5ad(tmp_path / "table.h5ad").obs, adata.obs, check_column_type=False)


def test_qiime2_types_row_is_followed(shared):
    metadata = ss.io.read_metadata(shared / "formats/qiime2/moving_pictures/sample-metadata.tsv")
    assert len(metadata) == 34
    assert list(metadata.select_dtypes("number")) == ["year", "month", "day", "days-since-experiment-start"]


def test_metabolites_keep_their_signs(shared):
    file = shared / "formats/table/kim_adenoma/mtb.tsv"
    expected = pd.read_csv(file, sep="\t", index_col=0).rename(columns=str.strip)
    np.testing.assert_allclose(ss.io.read(file).to_df().loc[expected.index, expected.columns], expected)
