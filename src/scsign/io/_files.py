"""From a path to bytes or text, through compression and archives."""

import bz2
import gzip
import lzma
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from scsign._messages import either, option

FilePath = str | PathLike[str]

MAX_UNPACKED_BYTES = 2 * 1024**3
HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
ZIP_SIGNATURE = b"PK\x03\x04"
_PACKED: dict[bytes, Callable[[BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh[1-9]1AY&SY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


@contextmanager
def naming_file(name: str) -> Iterator[None]:
    """Start the message of every refusal with the file's name."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error


@contextmanager
def reporting_damage(kind: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn a library's complaints about a broken file into one message."""
    try:
        yield
    except errors as error:
        raise ValueError(f"This {kind} is truncated or damaged ({error}). Copy or export it again.") from error


def as_path(path: object, argument: str) -> Path:
    """Check that an argument names a file."""
    if not isinstance(path, str | PathLike):
        raise TypeError(f"{argument} must be the path of a file, not {type(path).__name__}.")
    file = Path(path).expanduser()
    given = either(option(argument, str(file)), repr(str(file)))
    if file.is_dir():
        raise ValueError(f"{given} is a folder. Name a file in it.")
    if not file.exists():
        raise FileNotFoundError(f"{given} does not exist.")
    return file


def read_bytes(path: Path) -> bytes:
    """The content of a file, without compression and, for a QIIME 2 artifact, without the archive around it."""
    content = path.read_bytes()
    for signature, opener in _PACKED.items():
        if re.match(signature, content):
            content = _unpack(content, opener)
    if content.startswith(ZIP_SIGNATURE):
        content = _unzip(content)
    if not content:
        raise ValueError("The file is empty.")
    return content


def decode(content: bytes) -> str:
    """Text from UTF-8, UTF-16 or Windows-1252."""
    # Tables are not prose, so no decoding is rejected for looking odd.
    matches = from_bytes(content, cp_isolation=["utf_8", "utf_16", "utf_16_le", "cp1252"], threshold=10)
    # Nor is it ranked by its looks: bytes are hardly ever valid UTF-8 by chance.
    match = next((own for own in matches if own.encoding == "utf_8" and "\0" not in str(own)), matches.best())
    if match is None or "\0" in str(match):
        raise ValueError("This is neither a known format nor plain text. Save the table as UTF-8 CSV or TSV.")
    return as_it_looks(str(match).lstrip("\ufeff"))


def as_it_looks(text: str) -> str:
    """One spelling for texts that look alike: composed accents and ordinary spaces."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def check_size(size: int, remedy: str = "If you trust it, unpack it and read the table inside.") -> None:
    """Refuse to let a small file fill the memory."""
    if size > MAX_UNPACKED_BYTES:
        raise ValueError(f"The file unpacks to more than the limit of {MAX_UNPACKED_BYTES / 1024**3:g} GiB. {remedy}")


def _unpack(content: bytes, opener: Callable[[BytesIO], Any]) -> bytes:
    with (
        reporting_damage("compressed file", EOFError, OSError, zlib.error, lzma.LZMAError),
        opener(BytesIO(content)) as stream,
    ):
        # Measured first, so that a refused file is never held in memory.
        while stream.read(2**20):
            check_size(stream.tell())
        size = stream.tell()
        stream.seek(0)
        return stream.read(size)


def _unzip(content: bytes) -> bytes:
    """The payload of a QIIME 2 artifact, or a workbook unchanged."""
    with (
        reporting_damage("archive", zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError),
        zipfile.ZipFile(BytesIO(content)) as archive,
    ):
        check_size(sum(member.file_size for member in archive.infolist()))
        names = archive.namelist()
        if "xl/workbook.xml" in names:
            # The size check holds only if the stated sizes are true.
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"bad checksum of {damaged}")
            return content
        for name in names:
            if name.partition("/")[2] in ("data/feature-table.biom", "data/taxonomy.tsv"):
                with archive.open(name) as member:
                    return member.read(archive.getinfo(name).file_size)
    raise ValueError(
        "This archive is not an xlsx workbook, nor a QIIME 2 artifact of type FeatureTable or FeatureData[Taxonomy]."
    )
