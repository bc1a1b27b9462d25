load("//tools:rules.bzl", "objwire_unit")

objwire_unit(
    name = "directory",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//broker:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = ["//client:internals"],
)
