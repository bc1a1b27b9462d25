"""The project's C++ rules: one set of warnings, and headers under `objwire/`."""

VERSION = "0.1.0"

_COPTS = [
    "-Wall",
    "-Wextra",
    "-fno-plt",
    "-fno-semantic-interposition",
    "-ftls-model=initial-exec",
]

def _copts():
    # Designated initializers leave out what keeps its default. These two packages hold the public
    # headers to the warning that this sets off, as users may have it on.
    strict = native.package_name() in ("examples", "runtime")
    copts = _COPTS + ([] if strict else ["-Wno-missing-field-initializers"])

    # Users may compile the public headers as C++20, so the examples do.
    copts.append("-std=c++20" if native.package_name() == "examples" else "-std=c++23")

    # A new warning must not break another workspace's build.
    return copts + (["-Werror"] if native.repository_name() == "@" else [])

def objwire_library(name, copts = [], include_prefix = None, **kwargs):
    native.cc_library(
        name = name,
        copts = _copts() + copts,
        include_prefix = include_prefix or "objwire/" + native.package_name(),
        linkstatic = True,
        **kwargs
    )

def objwire_binary(name, copts = [], linkopts = [], **kwargs):
    native.cc_binary(
        name = name,
        copts = _copts() + copts,
        linkopts = linkopts + ["-Wl,--as-needed", "-Wl,-rpath,$$ORIGIN/../lib"],
        **kwargs
    )

def objwire_shared_library(name, copts = [], **kwargs):
    """A library that a process loads once and never unloads, as its classes outlive any handle."""
    native.cc_binary(
        name = name,
        copts = _copts() + copts,
        linkopts = [
            "-Wl,-soname," + name.split("/")[-1],
            "-Wl,-Bsymbolic-functions",
            "-Wl,-z,nodelete",
            "-Wl,-rpath,$$ORIGIN",
        ],
        linkshared = True,
        **kwargs
    )

def objwire_test(name, deps, srcs = None, size = "medium", copts = [], **kwargs):
    native.cc_test(
        name = name,
        srcs = srcs or [name + ".cc"],
        size = size,
        copts = _copts() + copts,
        deps = deps + ["@objwire_system//:gmock_main"],
        linkstatic = True,
        **kwargs
    )

def objwire_python_test(name, main = None, args = [], data = [], size = "medium", **kwargs):
    """Runs a script with the system's Python, which needs none of Bazel's rules for it."""
    main = main or name + ".py"
    native.sh_test(
        name = name,
        size = size,
        srcs = ["//tools:python.sh"],
        args = ["$(rootpath %s)" % main] + args,
        data = [main, "//tools:run_python_test.py"] + data,
        **kwargs
    )
