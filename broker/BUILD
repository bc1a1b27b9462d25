load("//tools:rules.bzl", "objwire_binary", "objwire_unit")

package(default_visibility = [
    "//:__pkg__",
    "//bench:__pkg__",
    "//client/python:__pkg__",
    "//tests:__subpackages__",
])

exports_files([
    "daemon/objwired.service",
    "daemon/objwired.toml",
])

objwire_unit(
    name = "broker",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//broker/cluster",
        "//broker/directory",
        "//broker/topics",
        "//client:internals",
    ],
)

objwire_unit(
    name = "daemon",
    srcs = glob(
        ["daemon/*.cc"],
        exclude = ["daemon/main.cc"],
    ),
    hdrs = glob(["daemon/*.h"]),
    deps = [
        ":broker",
        "//client:internals",
        "//client/cli:program",
        "@objwire_system//:httplib",
        "@objwire_system//:json",
        "@objwire_system//:spdlog",
        "@objwire_system//:toml",
    ],
)

objwire_binary(
    name = "objwired",
    srcs = ["daemon/main.cc"],
    deps = [
        ":broker",
        ":daemon",
        "//client",
        "//client:internals",
        "//client/cli:program",
        "@objwire_system//:systemd",
    ],
)
