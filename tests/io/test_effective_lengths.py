"""The effective lengths of Salmon, kallisto and RSEM."""

import numpy as np
import pytest
from reading import save, tsv

import scsign as ss

LAYOUTS = {
    "quant.sf": "Name Length EffectiveLength TPM NumReads",
    "quant.genes.sf": "Name Length EffectiveLength TPM NumReads",
    "abundance.tsv": "target_id length eff_length est_counts tpm",
    "x.isoforms.results": "transcript_id gene_id length effective_length expected_count TPM FPKM IsoPct",
    "x.genes.results": "gene_id transcript_id(s) length effective_length expected_count TPM FPKM",
}


def written(folder, samples, name="quant.sf"):
    """Each sample maps its transcripts to their effective length and reads."""
    header, files = LAYOUTS[name].split(), []
    for index, sample in enumerate(samples):
        rows = [
            [
                transcript,
                *(length if "eff" in h.lower() else reads if "count" in h or "Reads" in h else 7 for h in header[1:]),
            ]
            for transcript, (length, reads) in sample.items()
        ]
        (folder / f"s{index}").mkdir()
        files.append(save(folder / f"s{index}", tsv(header, *rows), name.replace("x.", f"s{index}.")))
    return files


@pytest.mark.parametrize("name", LAYOUTS)
def test_lengths_follow_their_features(tmp_path, name):
    files = written(tmp_path, [{"T1": (100.5, 3), "T2": (900, 8)}, {"T2": (880, 5), "T1": (90, 0)}], name)
    adata = ss.io.read(files)
    assert adata.X.tolist() == [[3, 8], [0, 5]]
    assert adata.layers["effective_length"].tolist() == [[100.5, 900], [90, 880]]
    assert ss.io.read(files[0]).layers["effective_length"].tolist() == [[100.5, 900]]
    assert "effective_length" not in ss.io.read(files, measure="TPM").layers


def test_a_gene_has_the_mean_length_of_its_molecules(tmp_path):
    silent = {"T3": (200, 0), "T4": (600, 0), "T5": (0, 0)}
    samples = [{"T1": (100, short), "T2": (1000, long), **silent} for short, long in [(30, 100), (0, 50), (0, 0)]]
    genes = {"T1": "G", "T2": "G", "T3": "silent", "T4": "silent", "T5": "tiny"}
    adata = ss.io.read(written(tmp_path, samples), gene_map=genes)
    # The first sample has three short molecules for each long one.
    expected = [[length, 400, np.nan] for length in (325, 1000, np.sqrt(325 * 1000))]
    np.testing.assert_allclose(adata.layers["effective_length"], expected, rtol=1e-12)
    assert adata.X[:, 0].tolist() == [130, 50, 0]


@pytest.mark.parametrize("gap", [0, "NA"])
def test_an_unknown_length_is_taken_from_the_other_samples(tmp_path, gap):
    samples = [{"T1": own, "T2": (500, 9)} for own in [(2, 1), (8, 1), (gap, 0)]]
    np.testing.assert_allclose(ss.io.read(written(tmp_path, samples)).layers["effective_length"][:, 0], [2, 8, 4])


def test_rows_that_are_no_features_take_their_lengths_along(tmp_path):
    (file,) = written(tmp_path, [{"T1": (100, 3), "unmapped": (1, 50), "T2": (900, 8)}])
    assert ss.io.read(file).layers["effective_length"].tolist() == [[100, 900]]


def test_lengths_are_read_for_all_files_or_none(tmp_path):
    files = [*written(tmp_path, [{"T1": (100, 3)}]), save(tmp_path, "Name\tTPM\tNumReads\nT1\t7\t4\n", "cut.sf")]
    with pytest.warns(ss.ScsignWarning, match="no effective lengths in 'cut.sf'"):
        assert "effective_length" not in ss.io.read(files).layers
