load("//tools:rules.bzl", "objwire_library", "objwire_shared_library", "objwire_test")

_PUBLIC_HEADERS = glob(
    ["*.h"],
    exclude = ["objwire.h"],
)

_PARTS = [
    "access",
    "calls",
    "io",
    "node",
    "session",
]

objwire_library(
    name = "public_headers",
    hdrs = _PUBLIC_HEADERS,
    deps = ["//runtime"],
)

# What the programs and the Python module share for reading people's input.
objwire_library(
    name = "input",
    hdrs = glob(["input/*.h"]),
    visibility = [":__subpackages__"],
    deps = ["//runtime"],
)

objwire_library(
    name = "internal_headers",
    hdrs = glob([part + "/*.h" for part in _PARTS]),
    deps = [
        ":input",
        ":public_headers",
        "//proto:headers",
        "@objwire_system//:asio",
    ],
)

objwire_shared_library(
    name = "libobjwire.so",
    srcs = glob(
        [
            "*.cc",
            "input/*.cc",
        ] + [part + "/*.cc" for part in _PARTS],
        exclude = ["**/*_test.cc"],
    ),
    visibility = ["//:__pkg__"],
    deps = [
        ":internal_headers",
        "//proto",
        "@objwire_system//:openssl",
        "@objwire_system//:spdlog",
    ],
)

# What a program depends on; it includes <objwire/objwire.h>.
objwire_library(
    name = "client",
    srcs = [":libobjwire.so"],
    hdrs = ["objwire.h"],
    include_prefix = "objwire",
    visibility = ["//visibility:public"],
    deps = [":public_headers"],
)

objwire_library(
    name = "internals",
    visibility = [
        ":__subpackages__",
        "//broker:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":client",
        ":internal_headers",
    ],
)

filegroup(
    name = "installed_headers",
    srcs = glob(["*.h"]),
    visibility = ["//:__pkg__"],
)

objwire_test(
    name = "session_test",
    srcs = glob(["session/*_test.cc"]),
    deps = [
        ":internals",
        "//tests/support:errors",
        "//tests/support:unplugged",
    ],
)
