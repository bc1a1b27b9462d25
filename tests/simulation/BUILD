load("//tools:rules.bzl", "objwire_binary", "objwire_test", "objwire_unit")

objwire_unit(
    name = "simulation",
    testonly = True,
    srcs = glob(
        ["*.cc"],
        exclude = [
            "main.cc",
            "*_test.cc",
        ],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//broker",
        "//client:internals",
        "//client:static",
        "//tests/simulation/world",
        "@objwire_system//:spdlog",
    ],
)

# For `./dev simulate`.
objwire_binary(
    name = "simulate",
    testonly = True,
    srcs = ["main.cc"],
    deps = [
        ":simulation",
        "@objwire_system//:cli11",
    ],
)

objwire_test(
    name = "simulation_test",
    deps = [":simulation"],
)
