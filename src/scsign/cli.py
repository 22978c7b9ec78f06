"""The `scsign` command: a table and metadata in; results, plots and a summary out."""

import sys
import warnings
from collections.abc import Sequence

from scsign._cli.arguments import UsageError, parse
from scsign._messages import ScsignWarning, addressing_the_command

_FAILED, _MISUSED, _INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status.

    Parameters
    ----------
    argv
        The arguments; by default those of the process.
    """
    try:
        with warnings.catch_warnings(), addressing_the_command():
            warnings.simplefilter("default", ScsignWarning)
            warnings.simplefilter("ignore", FutureWarning)  # these address programmers
            warnings.showwarning = lambda message, *_, **__: _report("warning", str(message))
            options = parse(argv)
            # Imported late, so that --help is quick and Ctrl-C is caught while the libraries load.
            from scsign._cli.job import run

            summary = run(options)
        encoding = sys.stdout.encoding or "utf-8"  # a pipe on Windows cannot take every name
        print(summary.encode(encoding, "replace").decode(encoding))
    except KeyboardInterrupt:
        _report("error", "Interrupted.")
        return _INTERRUPTED
    except Exception as error:
        _report("error", _describe(error))
        return _MISUSED if isinstance(error, UsageError) else _FAILED
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror + (f": {str(error.filename)!r}." if error.filename else ".")
    if isinstance(error, KeyError) and error.args:
        return str(error.args[0])  # str() of a KeyError would add quotes
    if isinstance(error, ValueError | TypeError | OSError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error}"


def _report(kind: str, message: str) -> None:
    print(f"scsign: {kind}: {' '.join(message.split())}", file=sys.stderr)
