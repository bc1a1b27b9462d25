load("//tools:rules.bzl", "objwire_unit")

# Threads, time and a network that a seed controls.
objwire_unit(
    name = "world",
    testonly = True,
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//:__subpackages__"],
    deps = ["//client:internals"],
)
