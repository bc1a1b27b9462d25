"""Checks that each C++ target depends directly on the owners of the project headers it includes.

Reads `bazel query --output=xml 'kind("cc_.* rule", //...)'` on standard input, at the top of the
repository.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

INCLUDE = re.compile(r'\s*#\s*include\s*["<](objwire/[^">]+)[">]')


@dataclass
class Target:
    label: str
    srcs: list[str]
    hdrs: list[str]
    deps: list[str]
    include_prefix: str

    def headers(self) -> set[str]:
        """The names by which its headers are included."""
        prefix = self.include_prefix or package_of(self.label)
        return {f"{prefix}/{label.partition(':')[2]}" for label in self.hdrs}

    def forwards(self) -> bool:
        """Whether it stands for its direct dependencies.

        Such a target compiles nothing and has no headers. //client is one.
        """
        return not self.hdrs and all(label.endswith(".so") for label in self.srcs)


def package_of(label: str) -> str:
    return label.removeprefix("//").partition(":")[0]


def parse_target(rule: ElementTree.Element) -> Target:
    def values(path: str) -> list[str]:
        return [element.attrib["value"] for element in rule.iterfind(path)]

    return Target(
        label=rule.attrib["name"],
        srcs=values("list[@name='srcs']/label"),
        hdrs=values("list[@name='hdrs']/label"),
        deps=values("list[@name='deps']/label"),
        include_prefix="".join(values("string[@name='include_prefix']")),
    )


def includes(target: Target, top: Path) -> Iterator[tuple[str, str]]:
    """Each place that includes a project header, with that header. Generated files are not read."""
    for label in target.srcs + target.hdrs:
        path = Path(package_of(label), label.partition(":")[2])
        if path.suffix in (".cc", ".h") and (top / path).exists():
            for number, line in enumerate((top / path).read_text().splitlines(), 1):
                if match := INCLUDE.match(line):
                    yield f"{path}:{number}", match[1]


def violations(query: str, top: Path) -> Iterator[str]:
    rules = ElementTree.fromstring(query).iterfind("rule")
    targets = {target.label: target for target in map(parse_target, rules)}

    def direct_deps(target: Target) -> Iterator[Target]:
        for dep in (targets[label] for label in target.deps if label in targets):
            yield from direct_deps(dep) if dep.forwards() else [dep]

    for target in targets.values():
        allowed = target.headers().union(*(dep.headers() for dep in direct_deps(target)))
        for place, header in includes(target, top):
            if header not in allowed:
                owners = [other.label for other in targets.values() if header in other.headers()]
                yield (
                    f"{place}: {target.label} has no direct dependency for {header},"
                    f" which belongs to {' and '.join(owners) or 'no target'}"
                )


if __name__ == "__main__":
    sys.exit("\n".join(violations(sys.stdin.read(), Path())) or None)
