load("//tools:rules.bzl", "objwire_binary", "objwire_library")

objwire_library(
    name = "workloads",
    srcs = glob(
        ["*.cc"],
        exclude = ["main.cc"],
    ),
    hdrs = glob(["*.h"]),
    # Where a loop of a few cycles falls in its cache line otherwise decides its speed.
    copts = ["-falign-loops=64"],
    deps = [
        "//broker",
        "//client:api",
        "//client/cli:authority",
        "//tests/support:process",
    ],
)

objwire_binary(
    name = "objwire-bench",
    srcs = ["main.cc"],
    visibility = ["//:__subpackages__"],
    deps = [
        ":workloads",
        "//client",
        "//client/cli:program",
    ],
)
