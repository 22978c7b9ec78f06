"""A random table, written in any dialect, reads back equal or is refused."""

import csv
import gzip
import io
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st
from reading import listed, workbook

import scsign as ss

pytestmark = pytest.mark.slow

# Ids that have misled a reader, or could: numbers, missing values, separators, quotes and accents.
AWKWARD = [
    "1",
    "2",
    "001",
    "1.1",
    "1.10",
    "1e3",
    "NA",
    "nan",
    "2020-01-02",
    "a b",
    "a,b",
    'a"b',
    "Zoë",
    "µ",
    "=1",
    "x#",
]
NAMES = st.sampled_from(AWKWARD) | st.from_regex(r"[A-Z][a-z]?[-_.]?[0-9]{1,3}", fullmatch=True)
VALUES = st.sampled_from(
    [st.integers(0, 9), st.integers(0, 10**7), st.integers(-(10**6), 10**6).map(lambda n: n / 1000)]
)
examples = settings(max_examples=300, deadline=None, derandomize=True, database=None)


@st.composite
def tables(draw, values=VALUES):
    names = draw(st.lists(NAMES, min_size=4, max_size=11, unique=True))
    n, cell = draw(st.integers(2, len(names) - 2)), draw(values)
    return pd.DataFrame([[draw(cell) for _ in names[n:]] for _ in range(n)], names[:n], names[n:])


@st.composite
def writers(draw):
    """A function from rows to a file."""
    separator = draw(st.sampled_from(["\t", ",", ";", " ", "xlsx"]))
    decimal = draw(st.sampled_from(".,")) if separator in "\t;" else "."
    grouped, packed, titled = (draw(st.booleans()) for _ in range(3))
    quoting = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
    ending, encoding = (
        draw(st.sampled_from(["\n", "\r\n", "\r"])),
        draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])),
    )

    def spell(cell):
        if isinstance(cell, str):
            return cell
        text = f"{cell:,}" if grouped and separator != " " else str(cell)
        return text.translate(str.maketrans(".,", ",.")) if decimal == "," else text

    def write(rows, path):
        if separator == "xlsx":
            text_rows = [[cell.replace("=", "≡") if isinstance(cell, str) else cell for cell in row] for row in rows]
            return workbook(path.parent, data=text_rows).rename(path)
        text = io.StringIO("# Exported table" * titled + ending * titled)
        text.seek(0, io.SEEK_END)
        csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending).writerows(
            map(spell, row) for row in rows
        )
        content = text.getvalue().encode(encoding)
        path.write_bytes(gzip.compress(content) if packed else content)
        return path

    return write


def rows_of(frame, corner):
    return [
        [corner, *frame.columns],
        *([name, *row] for name, row in zip(frame.index, frame.to_numpy().tolist(), strict=True)),
    ]


def read_back(files, write, **arguments):
    """None if the files were refused, or something was said of them."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("error", ss.ScsignWarning)
        paths = {key: write(rows, Path(folder, key)) for key, rows in files.items()}
        metadata = paths.pop("metadata", arguments.pop("metadata", None))
        try:
            adata = ss.io.read(list(paths.values()), metadata=metadata, **arguments)
        except (ValueError, ss.ScsignWarning):
            event("refused")
            return None
    event("read")
    return adata


def check(adata, frame):
    if adata is not None:
        found = adata.to_df().rename(index=lambda n: n.replace("≡", "="), columns=lambda n: n.replace("≡", "="))
        assert (sorted(found.index), sorted(found.columns)) == (sorted(frame.index), sorted(frame.columns))
        np.testing.assert_array_equal(found.loc[frame.index, frame.columns], frame)


@examples
@given(tables(), writers(), st.sampled_from(["rows", "columns"]), st.sampled_from(["", "id", "name"]))
def test_plain_table(frame, write, samples_in, corner):
    rows = rows_of(frame if samples_in == "rows" else frame.T, corner)
    check(read_back({"table": rows}, write, samples_in=samples_in), frame)


@examples
@given(tables(), writers(), st.booleans(), st.sampled_from(["sample-id", "Sample", "tube"]), st.randoms())
def test_each_sample_gets_its_own_metadata(frame, write, transposed, heading, random):
    rows = [
        [name, f"group{i}", decoy]
        for i, (name, decoy) in enumerate(zip(frame.index, random.sample(list(frame.index), len(frame)), strict=True))
    ]
    files = {
        "table": rows_of(frame.T if transposed else frame, "id"),
        "metadata": [[heading, "group", "mate"], *random.sample(rows, len(rows))],
    }
    check(adata := read_back(files, write), frame)
    assert adata is None or listed(adata.obs["group"]) == [f"group{i}" for i in range(len(frame))]


def long_rows(frame):
    return [(sample, feature, value) for sample, row in frame.iterrows() for feature, value in row.items()]


def one_file_each(header, row, *closing):
    return lambda frame: {
        s: [*header, *(row(f, int(v), i) for i, (f, v) in enumerate(own.items())), *closing]
        for s, own in frame.iterrows()
    }


def merged(corner, suffix="", *closing):
    return lambda frame: {
        "t": [*rows_of(frame.T.add_suffix(suffix), corner), *([name] + [7] * len(frame) for name in closing)]
    }


FORMATS = {
    "humann": merged("# Pathway", "_Abundance", "UNMAPPED"),
    "coverm": merged("Genome", " Read Count"),
    "motus": merged("#consensus_taxonomy", "", "unassigned"),
    "htseq": merged("gene", "", "__no_feature"),
    "mothur": lambda frame: {
        "t": [
            ["label", "Group", "numOtus", *frame],
            *(["0.03", r[0], len(r) - 1, *r[1:]] for r in rows_of(frame, "")[1:]),
        ]
    },
    "kaiju": lambda frame: {
        "t": [
            ["file", "percent", "reads", "taxon_id", "taxon_name"],
            *([s, 1, v, str(frame.columns.get_loc(f) + 5), f] for s, f, v in long_rows(frame)),
        ]
    },
    "sylph": lambda frame: {"t": [["Sample_file", "Genome_file", "Taxonomic_abundance"], *map(list, long_rows(frame))]},
    "long": lambda frame: {"t": [["sample", "taxon", "count"], *map(list, long_rows(frame))]},
    "salmon": one_file_each([["Name", "Length", "TPM", "NumReads"]], lambda f, v, i: [f, 900, 0.5, v]),
    "kallisto": one_file_each([["target_id", "length", "est_counts", "tpm"]], lambda f, v, i: [f, 900, v, 0.5]),
    "kraken": one_file_each([[1, 5, 5, "U", "0", "unclassified"]], lambda f, v, i: [1, v, v, "S", str(i + 5), f]),
    "bracken": one_file_each(
        [["name", "taxonomy_id", "taxonomy_lvl", "new_est_reads"]], lambda f, v, i: [f, str(i), "S", v]
    ),
    "emu": one_file_each([["tax_id", "abundance", "species", "estimated counts"]], lambda f, v, i: [str(i), 0.5, f, v]),
}


@examples
@given(tables(st.sampled_from([st.integers(0, 9), st.integers(0, 10**7)])), writers(), st.sampled_from(list(FORMATS)))
def test_named_format(frame, write, name):
    adata = read_back(FORMATS[name](frame), write)
    check(adata, frame)
    assert adata is None or adata.uns["read"]["format"] == name


# The columns before the samples, and a sample's heading.
INTENSITIES = {
    "maxquant": (["Protein IDs", "Gene names"], "LFQ intensity {}"),
    "diann": (["Protein.Group", "Genes"], "D:\\runs\\{}.raw"),
    "fragpipe": (["Protein", "Protein ID"], "{} MaxLFQ Intensity"),
    "mzmine": (["row ID", "best ion"], "{}.mzML Peak area"),
}


@examples
@given(tables(st.just(st.integers(1, 10**7).map(lambda n: n / 100))), writers(), st.sampled_from(list(INTENSITIES)))
def test_intensities(frame, write, name):
    first, heading = INTENSITIES[name]
    rows = [[*first, *map(heading.format, frame.index)], *([f, "x", *own.tolist()] for f, own in frame.items())]
    check(adata := read_back({"t": rows}, write), frame)
    assert adata is None or adata.uns["read"]["format"] == name


@examples
@given(tables(st.just(st.integers(0, 9))), writers())
def test_a_plain_table_of_small_counts_is_not_refused(frame, write):
    frame = frame.set_axis([f"s{i}" for i in range(len(frame))]).set_axis(
        [f"OTU{i}" for i in range(frame.shape[1])], axis=1
    )
    adata = read_back({"table": rows_of(frame.T, "OTU")}, write)
    assert adata is not None
    check(adata, frame)
