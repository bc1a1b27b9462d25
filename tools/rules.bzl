"""The project's C++ rules: one set of warnings, and headers under `objwire/`."""

VERSION = "0.1.0"

_COPTS = [
    "-Wall",
    "-Wextra",
    "-fno-plt",
    "-fno-semantic-interposition",
    "-ftls-model=initial-exec",
]

# For the code that every call passes through. GCC otherwise runs out of its allowance before it has
# inlined even the locks.
INLINE_MORE = [
    "--param=inline-unit-growth=200",
    "--param=max-inline-insns-auto=60",
    "-Wno-unused-command-line-argument",  # For Clang, which ignores them.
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

def objwire_unit(name, srcs, **kwargs):
    """A library whose sources are compiled as one file, so their private names must differ.

    That parses their headers once, and lets the compiler inline across small files.
    `--define=units=off` compiles them one by one, as editors and clang-tidy do.
    """
    native.genrule(
        name = name + "_unit",
        outs = [name + "_unit.cc"],
        cmd = "printf '#include \"%s/%%s\"\\n' %s > $@" % (native.package_name(), " ".join(srcs)),
    )
    objwire_library(
        name = name,
        srcs = select({
            Label("//tools:units_off"): srcs,
            "//conditions:default": [name + "_unit.cc"],
        }),
        textual_hdrs = srcs,
        **kwargs
    )

def objwire_binary(name, copts = [], linkopts = [], **kwargs):
    native.cc_binary(
        name = name,
        copts = _copts() + copts,
        linkopts = linkopts + ["-Wl,--as-needed", "-Wl,-rpath,$$ORIGIN/../lib"],
        **kwargs
    )

def objwire_shared_library(name, copts = [], exports = None, **kwargs):
    """A library that a process loads once and never unloads, as its classes outlive any handle.

    Args:
      name: the file's name.
      copts: options beside the project's own.
      exports: a linker version script. The symbols that it leaves out are hidden.
      **kwargs: as for cc_binary.
    """
    native.cc_binary(
        name = name,
        additional_linker_inputs = [exports] if exports else [],
        copts = _copts() + copts,
        linkopts = (["-Wl,--version-script=$(location %s)" % exports] if exports else []) + [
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
        copts = _copts() + ["-O1"] + copts,  # Compiling them is most of what tests cost.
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

def objwire_layer(name, deps, code_deps = [], test_deps = None, copts = []):
    """One folder of the client library, which may include only what `deps` and `code_deps` name.

    Args:
      name: the target for its headers. Its code is `:code`, which only //client links.
      deps: what its headers include.
      code_deps: what only its code includes.
      test_deps: what else its tests include. They make up `:NAME_test`.
      copts: options for its code.
    """
    objwire_library(
        name = name,
        hdrs = native.glob(["*.h"]),
        visibility = ["//:__subpackages__"],
        deps = deps,
    )
    objwire_unit(
        name = "code",
        srcs = native.glob(["*.cc"], exclude = ["*_test.cc"]),
        copts = copts,
        visibility = ["//client:__pkg__"],
        deps = [name] + deps + code_deps,
        alwayslink = True,
    )
    if test_deps != None:
        objwire_test(
            name = name + "_test",
            srcs = native.glob(["*_test.cc"]),
            deps = [name, "//client:static"] + deps + test_deps,
        )

def objwire_broker_part(name, deps = []):
    """One folder of the broker, which may include the client's layers and what `deps` names."""
    objwire_unit(
        name = name,
        srcs = native.glob(["*.cc"], exclude = ["*_test.cc"]),
        hdrs = native.glob(["*.h"]),
        visibility = ["//broker:__subpackages__", "//tests:__subpackages__"],
        deps = deps + ["//client:internals"],
    )
