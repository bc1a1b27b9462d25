load("//tools:rules.bzl", "objwire_library", "objwire_python_test", "objwire_shared_library")

objwire_library(
    name = "headers",
    hdrs = glob(["*.h"]),
    deps = [
        "//client",
        "//client/input",
        "@objwire_system//:python",
    ],
)

objwire_shared_library(
    name = "objwire/_native.so",
    srcs = glob(["*.cc"]),
    copts = ["-fvisibility=hidden"],
    deps = [
        ":headers",
        "//client/input",
    ],
)

filegroup(
    name = "python",
    srcs = glob(["objwire/*.py*"]) + [
        "objwire/_native.so",
        "objwire/py.typed",
    ],
    visibility = ["//:__subpackages__"],
)

objwire_python_test(
    name = "python_test",
    data = [
        ":python",
        "//broker:objwired",
        "//client/cli:objwire",
        "//examples",
        "//tests/support:programs.py",
    ],
    # The interpreter is not built with a sanitizer.
    tags = ["no-sanitizer"],
)
