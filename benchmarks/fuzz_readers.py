"""Damage sample files at random. Each must be read, or refused in scsign's own words, in bounded time and memory."""

import argparse
import random
import resource
import shutil
import signal
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import scsign as ss
from scsign.io._files import read_bytes
from scsign.io._r.serialization import R_SIGNATURE

DATA = Path(__file__).parents[1] / "tests" / "data"
MOST_SECONDS, MOST_BYTES = 5, 3 * 1024**3
TOKENS = [
    *(
        b"",
        b"\t",
        b"\n",
        b"\r",
        b",",
        b";",
        b"|",
        b'"',
        b"#",
        b" ",
        b"-",
        b".",
        b"_",
        b"__",
        b"\0",
        b"\xff",
        b"\xc2\xb2",
    ),
    *(b"NA", b"0", b"-1", b"1e999", b"1,5", b"1.234", b"inf", b"Total", b"unassigned", b"id", b"#q2:types", b"Root"),
]
OPTIONS: list[dict[str, Any]] = [
    *[{}] * 6,
    *({"samples_in": "rows"}, {"samples_in": "columns"}, {"rank": "genus"}, {"rank": "all"}, {"strata": True}),
    *({"strand": "reverse"}, {"decimal": ","}, {"measure": "TPM"}, {"lineage_ranks": ["domain", "x", "phylum"]}),
    *({"r_object": "by_column"}, {"r_object": "frame"}, {"unlisted": "zero"}, {"unlisted": "missing"}),
    {"long_columns": ["sample", "feature", "value"]},
    *({"measure": "Intensity"}, {"measure": "height"}, {"measure": "Spectral Count"}),
]


class TooSlow(BaseException):
    """Passes every handler of errors."""


def damaged(content: bytes, others: list[bytes], rng: random.Random) -> bytes:
    if R_SIGNATURE.match(content) and rng.random() < 0.8:  # keep its length, so that the damage reaches the objects
        at, word = rng.randrange(len(content)), rng.choice([rng.randbytes(1), rng.randrange(27).to_bytes(), b"\x7f"])
        return content[:at] + word + content[at + 1 :]
    mark = b"\t" if b"\t" in content else b","
    rows = [line.split(mark) for line in content.split(b"\n")]
    row, column, at = rng.randrange(len(rows)), rng.randrange(len(rng.choice(rows))), rng.randrange(len(content) + 1)
    foreign, token = rng.choice(rng.choice(others).split(b"\n")).split(b"\t"), rng.choice(TOKENS)
    match rng.randrange(12):
        case 0:
            return content[:at]
        case 1:
            return content[:at] + rng.randbytes(rng.randint(1, 4)) + content[at + rng.randint(0, 4) :]
        case 2:
            return content[:at] + (token + rng.choice([b"", b"a", b"1"])) * rng.choice([1, 3, 20_000]) + content[at:]
        case 3 | 4:
            rows[row][column : column + 1] = [rng.choice([token, rng.choice(foreign)])]
        case 5:
            del rows[row : row + rng.choice([1, 3, 50])]
        case 6:
            rows.insert(row, rng.choice([foreign, rng.choice(rows)]))
        case 7:
            rows = [own[:column] + own[column + 1 :] for own in rows]
        case 8:
            rows = [own[: column + 1] + own[column:] for own in rows]
        case 9:
            rows[1:] = [[*own[:column], token, *own[column + 1 :]] if own[1:] else own for own in rows[1:]]
        case 10:
            rows[row] = rows[row][: rng.randint(0, 3)]
        case 11:
            rows = [list(own) for own in zip(*(own for own in rows if own[1:]), strict=False)]
    return b"\n".join(mark.join(own) for own in rows)


def is_clear(error: BaseException) -> bool:
    """Whether it began with a `raise ValueError` of scsign's, and not in a library or by accident."""
    while isinstance(error.__cause__, ValueError) and str(error).endswith(str(error.__cause__)):
        error = error.__cause__
    origin = traceback.extract_tb(error.__traceback__)[-1]
    return (
        type(error) is ValueError and "scsign" in Path(origin.filename).parts and str(origin.line).startswith("raise")
    )


def attempt(seed: Path, file: Path, rng: random.Random) -> None:
    """As the table, beside its sound original, or as what describes a table."""
    table = DATA / "r" / "edger.rds" if seed.suffix == ".rds" and rng.random() < 0.2 else seed.with_name("table.tsv")
    if seed != table and table.exists():
        ss.io.read(table, **{rng.choice(["metadata", "metadata", "taxonomy", "gene_map"]): file})
    elif rng.random() < 0.1:
        ss.io.read_metadata(file)
    else:
        described = {"metadata": meta} if (meta := seed.with_name("meta.tsv")).exists() else {}
        ss.io.read(rng.choice([[file], [file], [seed, file]]), **described, **rng.choice(OPTIONS))


def too_slow(*_: object) -> None:
    raise TooSlow


def fuzz(seeds: list[Path], minutes: float, rng: random.Random, kept: Path) -> Counter[str]:
    contents = list(map(read_bytes, seeds))
    outcomes: Counter[str] = Counter()
    file, end = kept / "input", time.monotonic() + 60 * minutes
    while time.monotonic() < end:
        index = rng.randrange(len(seeds))
        content = contents[index]
        for _ in range(rng.choice([1, 1, 2, 4])):
            content = damaged(content, contents, rng)[: 2**20]
        file.write_bytes(content)
        signal.alarm(MOST_SECONDS)
        try:
            attempt(seeds[index], file, rng)
            outcome = "read"
        except (Exception, TooSlow) as error:
            cause = error.__cause__ or error
            ours = [frame for frame in traceback.extract_tb(cause.__traceback__) if "scsign" in frame.filename]
            outcome = "refused" if is_clear(error) else f"{type(cause).__name__} at {ours[-1].name}:{ours[-1].lineno}"
            if outcome != "refused" and outcome not in outcomes:
                print(outcome, str(error)[:200], shutil.copy(file, kept / f"fault_{len(outcomes)}"), flush=True)
        finally:
            signal.alarm(0)
        outcomes[outcome] += 1
    return outcomes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("more", nargs="*", type=Path, help="further files to start from")
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    files = [file for file in sorted({*DATA.glob("cases/**/*.*"), *DATA.glob("**/*.rds")}) if file.suffix != ".xlsx"]
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    signal.signal(signal.SIGALRM, too_slow)
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", ss.ScsignWarning)
    found = fuzz(files + options.more, options.minutes, random.Random(options.seed), Path(tempfile.mkdtemp()))
    print(dict(found))
    raise SystemExit(bool(found.keys() - {"read", "refused"}))
