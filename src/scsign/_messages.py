"""How scsign addresses its user: warnings, lists of names, and refused options."""

import shlex
import sys
import warnings
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from types import FrameType, ModuleType

_in_command = ContextVar("in_command", default=False)
_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


class ScsignWarning(UserWarning):
    """Something that bears on how a result should be read, such as samples that were left out."""


class NotEstimableError(ValueError):
    """These samples cannot answer the question, though others might. It is the only error that a loop may skip."""


def warn(message: str) -> None:
    """Issue a `ScsignWarning` that points at the user's line, however deep the call."""
    if (held := _held.get()) is not None:
        held.append(message)
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] in ("scsign", "contextlib"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ScsignWarning, stacklevel=level)  # noqa: TID251


@contextmanager
def holding_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings in place of issuing them."""
    held: list[str] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


@contextmanager
def noting_warnings(noted: list[str], prefix: str = "") -> Iterator[None]:
    """Add the block's warnings to `noted`, and issue them when it ends. They may explain an error, so also then."""
    try:
        with holding_warnings() as held:
            yield
    finally:
        noted += held
        for message in dict.fromkeys(held):
            warn(prefix + message)


@contextmanager
def within(place: str | None, remedy: str = "") -> Iterator[None]:
    """Say in which modality or cohort an error arose."""
    try:
        yield
    except (ValueError, KeyError) as error:
        if place is not None and error.args:
            error.args = (f"In {place}: {error.args[0]} {remedy}".rstrip(), *error.args[1:])
        raise


@contextmanager
def addressing_the_command() -> Iterator[None]:
    """Within this block, messages name options as they are typed in a shell."""
    token = _in_command.set(True)
    try:
        yield
    finally:
        _in_command.reset(token)


def either(in_python: str, in_command: str) -> str:
    """The words that the reader can act on."""
    return in_command if _in_command.get() else in_python


def flag(name: str) -> str:
    """The command's spelling of an argument."""
    return "--" + name.replace("_", "-")


def named(name: str) -> str:
    """An argument as the subject of a sentence."""
    return either(name, flag(name))


def option(name: str, value: object = ...) -> str:
    """An argument as it is passed, with a value or without."""
    if value is ...:
        return either(f"{name}=", flag(name))
    words = [] if value is True else value if isinstance(value, list) else [value]
    return either(f"{name}={value!r}", shlex.join([flag(name), *map(str, words)]))


def use_method(name: str) -> str:
    """What follows "use"."""
    return either(name, option("method", name))


def use_default() -> str:
    """The remedy for what a published form cannot do."""
    return either("Use published=False.", "Leave out --published.")


def joined(words: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def counted(number: int, noun: str) -> str:
    """As in "2 samples"."""
    return f"{number} {noun}{'s' * int(number != 1)}"


def listing(names: Iterable[object], most: int = 5) -> str:
    """Quote the first few names and count the rest."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def check_choice(argument: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not among an argument's choices."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{option(argument, value)} is not known. Choose from {listing(choices, len(choices))}.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(f"This needs the package {module!r}. Install scsign with its extra [{extra}].") from error
