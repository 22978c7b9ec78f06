"""One folder a method, which describes itself as `METHOD`. None imports another.

A folder's `__init__` imports little, so that the command can show its help at once.
"""

from importlib import import_module
from pkgutil import iter_modules

from scsign._methods.base import Method

_FOUND = [import_module(f"{__name__}.{module.name}").METHOD for module in iter_modules(__path__) if module.ispkg]
METHODS: dict[str, type[Method]] = {method.name: method for method in _FOUND}
