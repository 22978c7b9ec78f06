"""The output folder: a run's files arrive all together or not at all, and replace only those of an earlier run."""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from scsign._cli.signals import finish_regardless
from scsign._messages import listing

RECORD = ".scsign-outputs.json"  # the checksums by which a later run knows these files


def check_folder(folder: Path, names: Collection[str], inputs: Collection[Path]) -> list[str]:
    """Refuse to write `names` over anything of the user's. Returns the earlier run's files that may go."""
    nearest = _nearest_existing(folder)
    if not nearest.is_dir():
        raise ValueError(f"--out: {str(nearest)!r} is not a folder. Choose another.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise ValueError(f"--out: you may not write to {str(nearest)!r}. Choose another folder.")
    ours = [name for name in _earlier_outputs(folder) if not any((folder / name).samefile(file) for file in inputs)]
    if taken := [name for name in names if os.path.lexists(folder / name) and name not in ours]:
        raise ValueError(
            f"{str(folder)!r} already holds {listing(taken)}, which scsign did not write, or which you have edited or "
            "named as input. Move that away, or choose another folder with --out."
        )
    return ours


@contextmanager
def staged(folder: Path, inputs: Collection[Path]) -> Iterator[Path]:
    """A place to write to, whose files reach `folder` only if the block ends well."""
    with _scratch(folder) as temporary:
        new, old = Path(temporary, "new"), Path(temporary, "old")
        new.mkdir()
        yield new
        checksums = {file.name: _checksum(file) for file in sorted(new.iterdir())}
        (new / RECORD).write_text(json.dumps(checksums, indent=1), encoding="utf-8")
        earlier = check_folder(folder, checksums, inputs) + [RECORD] * (folder / RECORD).is_file()
        finish_regardless()
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            new.rename(folder)
            return
        old.mkdir()
        leaving = [(folder / name, old / name) for name in earlier]
        _move_all(leaving + [(new / name, folder / name) for name in [RECORD, *checksums]])


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """Within the folder or a parent of it, so that each move is a rename on one file system."""
    temporary = _nearest_existing(folder) / f".scsign-{secrets.token_hex(6)}"
    try:
        temporary.mkdir()
        yield temporary
    except OSError as error:
        raise OSError(f"Could not write to {str(folder)!r}: {error.strerror or error}. It is as it was.") from error
    finally:
        try:
            shutil.rmtree(temporary, ignore_errors=True)
        finally:  # a signal may have cut that short
            shutil.rmtree(temporary, ignore_errors=True)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            os.replace(source, target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                shutil.move(target, source)
        raise


def _earlier_outputs(folder: Path) -> list[str]:
    """The files that are still as an earlier run left them."""
    try:
        recorded = dict(json.loads((folder / RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        return []
    files = [file for file in folder.iterdir() if file.name in recorded and file.is_file() and not file.is_symlink()]
    return [file.name for file in files if _checksum(file) == recorded[file.name]]


def _nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))


def _checksum(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
