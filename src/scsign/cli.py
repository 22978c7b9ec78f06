"""The `scsign` command: a table and metadata in; a report, results and plots out."""

import shlex
import signal
import sys
import warnings
from collections.abc import Sequence

from scsign._cli import UsageError
from scsign._cli.signals import Stopped, unwinding_on_signals
from scsign._messages import ScsignWarning, addressing_the_command

_FAILED, _MISUSED, _SIGNALLED = 1, 2, 128


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status.

    Parameters
    ----------
    argv
        The arguments; by default those of the process.
    """
    try:
        with unwinding_on_signals(restore=argv is not None), warnings.catch_warnings(), addressing_the_command():
            warnings.simplefilter("default", ScsignWarning)
            warnings.simplefilter("ignore", FutureWarning)  # these address programmers
            warnings.showwarning = lambda message, *_, **__: _report("warning", str(message))
            # Imported late, so that --help is quick and signals are caught while the libraries load.
            from scsign._cli.arguments import parse

            words = list(sys.argv[1:] if argv is None else argv)
            options = parse(words)
            from scsign._cli.job import run

            summary = run(options, shlex.join(["scsign", *words]))
        encoding = sys.stdout.encoding or "utf-8"  # a pipe on Windows cannot take every name
        print(summary.encode(encoding, "replace").decode(encoding))
    except KeyboardInterrupt as interrupt:
        received = signal.Signals(interrupt.args[0]) if isinstance(interrupt, Stopped) else signal.SIGINT
        _report("error", "Interrupted." if received == signal.SIGINT else f"Stopped by {received.name}.")
        return _SIGNALLED + received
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
