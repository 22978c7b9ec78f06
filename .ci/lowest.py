"""Print pip constraints that hold every dependency of users, extras included, to its declared lower bound."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

FOR_DEVELOPERS = ("test", "lint", "docs")

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = [own for name, own in project["optional-dependencies"].items() if name not in FOR_DEVELOPERS]
for requirement in (Requirement(text) for texts in [project["dependencies"], *extras] for text in texts):
    for bound in requirement.specifier:
        if bound.operator == ">=":
            print(f"{requirement.name}=={bound.version}")
