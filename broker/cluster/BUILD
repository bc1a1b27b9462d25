load("//tools:rules.bzl", "objwire_unit")

objwire_unit(
    name = "cluster",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = [
        "//broker:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//broker/directory",
        "//client:internals",
        "@objwire_system//:httplib",
        "@objwire_system//:json",
        "@objwire_system//:openssl",
    ],
)
