load("//tools:rules.bzl", "objwire_library", "objwire_shared_library", "objwire_unit")

# From the bottom up. Each folder's own BUILD file says what it may include.
_LAYERS = [
    "//client/input",
    "//client/io",
    "//client/access",
    "//client/calls",
    "//client/session",
    "//client/feeds",
    "//client/node",
]

objwire_library(
    name = "public_headers",
    hdrs = glob(
        ["*.h"],
        exclude = [
            "eigen.h",
            "json.h",
            "objwire.h",
        ],
    ),
    visibility = ["//:__subpackages__"],
    deps = ["//runtime"],
)

objwire_unit(
    name = "code",
    srcs = glob(["*.cc"]),
    deps = [
        ":public_headers",
        "//client/calls",
        "//client/feeds",
        "//client/input",
        "//client/io",
        "//client/node",
        "//proto",
        "//proto:headers",
        "//runtime",
    ] + [layer + ":code" for layer in _LAYERS],
    alwayslink = True,
)

objwire_shared_library(
    name = "libobjwire.so",
    visibility = ["//:__pkg__"],
    exports = "exports.lds",
    deps = [":code"],
)

objwire_library(
    name = "main_header",
    hdrs = ["objwire.h"],
    include_prefix = "objwire",
    deps = [
        ":public_headers",
        "//runtime",
    ],
)

# Optional: <objwire/eigen.h> and <objwire/json.h>.
[
    objwire_library(
        name = name,
        hdrs = [name + ".h"],
        include_prefix = "objwire",
        visibility = ["//visibility:public"],
        deps = [
            "//runtime",
            "@objwire_system//:" + name,
        ],
    )
    for name in ("eigen", "json")
]

# Declares the public API, for code that leaves the choice of library to its program.
objwire_library(
    name = "api",
    visibility = ["//:__subpackages__"],
    deps = [
        ":main_header",
        ":public_headers",
        "//runtime",
    ],
)

# What a program depends on; it includes <objwire/objwire.h>.
objwire_library(
    name = "client",
    srcs = [":libobjwire.so"],
    visibility = ["//visibility:public"],
    deps = [":api"],
)

# The same code with nothing hidden, for tests. A program links this or :client, never both.
objwire_library(
    name = "static",
    testonly = True,
    visibility = ["//:__subpackages__"],
    deps = [
        ":api",
        ":code",
    ],
)

# The headers of every layer, for what is built on all of them.
objwire_library(
    name = "internals",
    visibility = [
        "//bench:__pkg__",
        "//broker:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = _LAYERS + [
        ":api",
        "//proto:headers",
    ],
)

filegroup(
    name = "installed_headers",
    srcs = glob(["*.h"]),
    visibility = ["//:__pkg__"],
)
