load("//tools:rules.bzl", "objwire_test", "objwire_unit")

objwire_unit(
    name = "topics",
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
    ],
)

objwire_test(
    name = "pattern_table_test",
    deps = [
        ":topics",
        "//client:static",
        "//client/access",
    ],
)
