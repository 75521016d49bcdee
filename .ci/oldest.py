"""Print constraints for pip that pin each requirement to the oldest release that is allowed."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
groups = project["dependencies"], *project["optional-dependencies"].values()
bounds = (re.match(r"([\w-]+)(?:\[.*\])?>=([\d.]+)", line) for group in groups for line in group)
print(*sorted({f"{bound[1]}=={bound[2]}" for bound in bounds if bound}), sep="\n")
