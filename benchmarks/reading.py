"""Time and memory of `io.read` at a usual size and at ten times that, along the samples and along the features."""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np
import pandas as pd
from speed import extra_memory, isolated

import scsign as ss

Rows = Iterable[Iterable[object]]
Files = dict[str, Rows]
RNG = np.random.default_rng(0)


def counts(n: int) -> list[int]:
    return RNG.negative_binomial(0.3, 0.01, n).tolist()


def found(m: int, sample: int) -> list[int]:
    """Half of a sample's taxa are common, and half are its own, so that more samples bring more features."""
    return [*range(2, m // 2), *range(m * (sample + 1), m * (sample + 1) + m // 2)]


def plain(n: int, m: int) -> Files:
    return {"t.tsv": [["OTU", *(f"s{i}" for i in range(n))], *([f"OTU{j}", *counts(n)] for j in range(m))]}


def humann(n: int, m: int) -> Files:
    names = (f"K{j // 4}" + f"|g__G.s__S{j % 4}" * bool(j % 4) for j in range(m))
    rows = ([name, *RNG.gamma(0.3, 50, n).round(6).tolist()] for name in names)
    return {"t.tsv": [["# Gene Family", *(f"s{i}_Abundance-RPKs" for i in range(n))], *rows]}


def kaiju(n: int, m: int) -> Files:
    rows = ([f"s{i}.out", 0.1, j % 97 + 1, j, f"Taxon {j}"] for i in range(n) for j in found(m, i))
    return {"t.tsv": [["file", "percent", "reads", "taxon_id", "taxon_name"], *rows]}


def sylph(n: int, m: int) -> Files:
    rows = ([f"s{i}.fq", f"g{j}.fna", j % 97 / 10, 99, f"c{j}"] for i in range(n) for j in found(m, i))
    return {"t.tsv": [["Sample_file", "Genome_file", "Taxonomic_abundance", "Adjusted_ANI", "Contig_name"], *rows]}


def kraken(n: int, m: int) -> Files:
    def report(i: int) -> Rows:
        yield [100, 50 * m, 1, "R", 1, "root"]
        for j in found(m, i):
            yield [0.1, j % 97 + 1, j % 97 + 1, "S", 20000 + j, f"  Taxon {j}"]

    return {f"s{i}.kreport": report(i) for i in range(n)}


def metaphlan(n: int, m: int) -> Files:
    def profile(i: int) -> Rows:
        yield from [["#clade_name", "NCBI_tax_id", "relative_abundance"], ["k__Bacteria", 2, 100]]
        for j in found(m, i):
            yield from ([f"k__Bacteria|g__G{j}{species}", j, 100 / m] for species in ("", f"|s__S{j}"))

    return {f"s{i}.txt": profile(i) for i in range(n)}


def salmon(n: int, m: int) -> Files:
    def quant() -> Rows:
        yield ["Name", "Length", "EffectiveLength", "TPM", "NumReads"]
        yield from ([f"ENST{j:011}.1", 900, 700.5, 1.25, reads + 0.5] for j, reads in enumerate(counts(m)))

    return {f"s{i}.sf": quant() for i in range(n)}


# Each with its usual numbers of samples and features.
FORMATS: dict[str, tuple[Callable[[int, int], Files], int, int]] = {
    "plain": (plain, 200, 10_000),
    "humann": (humann, 50, 40_000),
    "kaiju": (kaiju, 50, 2_000),
    "sylph": (sylph, 200, 400),
    "kraken": (kraken, 50, 2_000),
    "metaphlan": (metaphlan, 100, 200),
    "salmon": (salmon, 6, 50_000),
}


def write(folder: Path, files: Files) -> list[Path]:
    folder.mkdir()
    for name, rows in files.items():
        with (folder / name).open("w") as file:
            file.writelines("\t".join(map(str, row)) + "\n" for row in rows)
    return [folder / name for name in files]


def measure(tiny: list[Path], paths: list[Path]) -> tuple[float, float]:
    """The best of three times, and the extra MB. The tiny files take care of imports."""
    warnings.simplefilter("ignore")
    ss.io.read(tiny)
    memory, times = extra_memory(partial(ss.io.read, paths)), []
    for _ in range(3):
        start = time.perf_counter()
        ss.io.read(paths)
        times.append(time.perf_counter() - start)
    return min(times), memory


def row(name: str, folder: Path) -> str:
    make, n, m = FORMATS[name]
    tiny = write(folder / "tiny", make(2, 20))
    (seconds, memory), *larger = (
        isolated(measure, tiny, write(folder / str(size), make(*size))) for size in ((n, m), (10 * n, m), (n, 10 * m))
    )
    ratios = " | ".join(f"{own[0] / seconds:.1f} and {own[1] / memory:.1f}" for own in larger)
    return f"| {name} | {n:,} × {m:,} | {seconds:.2f} | {memory:.0f} | {ratios} |"


def long_rows(folder: Path, n: int = 2_000, m: int = 50_000) -> Iterable[str]:
    """A tenth of the pairs are listed. Each time is the best of three, taken in turns."""
    samples, features = np.divmod(np.sort(RNG.choice(n * m, n * m // 10, replace=False)), m)
    table = pd.DataFrame(
        {
            "sample": pd.Categorical.from_codes(samples, [f"s{i}" for i in range(n)]),
            "feature": pd.Categorical.from_codes(features, [f"OTU{j}" for j in range(m)]),
            "value": 1 + RNG.negative_binomial(0.3, 0.01, len(samples)),
        }
    )
    shares = table["value"] / table.groupby("sample", observed=True)["value"].transform("sum")
    described = table.assign(group=samples % 2, genus=pd.Categorical(features % 400).rename_categories("G{}".format))
    tables = {
        "Counts, sorted by sample": table,
        "Counts, shuffled": table.sample(frac=1, random_state=0),
        "Shares": table.assign(value=shares),
        "Counts with a group and a genus": described,
    }
    for name, own in tables.items():
        own.to_csv(file := folder / "long.csv", index=False)
        times = [[timeit(partial(read, file), number=1) for read in (ss.io.read, pd.read_csv)] for _ in range(3)]
        ours, theirs = np.min(times, axis=0)
        yield f"| {name} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=list(FORMATS))
    print(
        "| Format | Size | Seconds | MB | Ten times the samples | Ten times the features |\n|---|---|---|---|---|---|"
    )
    for chosen in parser.parse_args().formats:
        with tempfile.TemporaryDirectory() as scratch:
            print(row(chosen, Path(scratch)), flush=True)
    print("\n| Long table | Seconds | `pandas.read_csv` | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        print(*long_rows(Path(scratch)), sep="\n")
