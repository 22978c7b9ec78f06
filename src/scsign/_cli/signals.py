"""Let a request to stop unwind the command, so that it tidies up."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_deaf = threading.Event()


class Stopped(KeyboardInterrupt):
    """By a signal, whose number is the argument. Libraries let it pass, as they do Ctrl-C."""


@contextmanager
def unwinding_on_signals(*, restore: bool) -> Iterator[None]:
    """Signals that the caller ignores, as nohup does, stay ignored. A process that ends here needs no `restore`."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual = {
        number: handler for number in _SIGNALS if (handler := signal.getsignal(number)) not in (signal.SIG_IGN, None)
    }
    usual_hook = sys.unraisablehook
    _deaf.clear()

    def stop(number: int, _: Any) -> None:
        if not _deaf.is_set():  # a second signal must not cut the tidying short
            _deaf.set()
            raise Stopped(number)

    def send_again(number: int) -> None:
        _deaf.clear()
        signal.raise_signal(number)

    def deliver_again(lost: Any) -> None:
        """Python drops an exception that arises in a callback from C or in a destructor."""
        if not isinstance(lost.exc_value, Stopped):
            return usual_hook(lost)
        timer = threading.Timer(0.02, send_again, lost.exc_value.args)
        timer.daemon = True
        timer.start()

    sys.unraisablehook = deliver_again
    for number in usual:
        signal.signal(number, stop)
    try:
        yield
    finally:
        _deaf.set()
        sys.unraisablehook = usual_hook
        for number, handler in usual.items():
            signal.signal(number, handler if restore else signal.SIG_IGN)


def finish_regardless() -> None:
    """From here on, stopping would do more harm than finishing."""
    _deaf.set()
