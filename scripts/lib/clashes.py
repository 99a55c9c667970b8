"""usage: clashes.py MOST_FILES FILE...

Prints a line for each group of C++ files that can be read as one, as they seem to define different names.
"""

import re
import sys
from pathlib import Path

# What stands in a namespace is not indented.
DEFINED_NAME = re.compile(
    r"^(?:class|struct|enum class|enum) (\w+)|^\w[^=({\n]* (\w+)(?: =|[({\[;])", re.MULTILINE
)


def names_in(file: Path) -> set[str]:
    return {type_name or other for type_name, other in DEFINED_NAME.findall(file.read_text())}


def without_clashes(files: list[Path], most_files: int) -> list[list[Path]]:
    """Puts each file in the first group that has room, and none of its names."""
    groups: list[tuple[list[Path], set[str]]] = []
    for file in sorted(files):
        names = names_in(file)
        for members, taken in groups:
            if len(members) < most_files and taken.isdisjoint(names):
                members.append(file)
                taken.update(names)
                break
        else:
            groups.append(([file], names))
    return [members for members, _ in groups]


if __name__ == "__main__":
    for group in without_clashes([Path(name) for name in sys.argv[2:]], int(sys.argv[1])):
        print(",".join(map(str, group)))
