"""Turns `bazel aquery --output=jsonproto` on standard input into a compilation database.

Usage: compdb.py EXECUTION_ROOT [OPTION...], where each OPTION is added to every command.
"""

import json
import sys
from pathlib import Path

# Clang does not know these options of Bazel's GCC toolchain.
GCC_ONLY = {"-fno-canonical-system-headers"}


def main(execution_root: str, options: list[str]) -> None:
    commands: dict[str, dict[str, object]] = {}
    for action in json.load(sys.stdin)["actions"]:
        arguments = [word for word in action["arguments"] if word not in GCC_ONLY]
        position = arguments.index("-c") + 1
        source = arguments[position]
        if source.startswith("bazel-out/"):
            continue
        arguments[position] = str(Path(source).resolve())
        commands[source] = {
            "directory": execution_root,
            "file": arguments[position],
            "arguments": arguments + options,
        }
    json.dump(list(commands.values()), sys.stdout, indent=1)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
