load("//tools:rules.bzl", "objwire_binary", "objwire_library")

package(default_visibility = [
    "//:__pkg__",
    "//bench:__pkg__",
    "//tests:__subpackages__",
])

objwire_library(
    name = "broker",
    srcs = glob(
        ["*.cc"],
        exclude = ["main.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = ["//client:internals"],
)

objwire_binary(
    name = "objwired",
    srcs = ["main.cc"],
    deps = [
        ":broker",
        "//client/cli:program",
        "@system//:spdlog",
    ],
)
