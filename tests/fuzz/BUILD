load("//tools:rules.bzl", "objwire_binary", "objwire_library", "objwire_test")

_TARGETS = [source.removesuffix("_fuzz.cc") for source in glob(["*_fuzz.cc"])]

objwire_library(
    name = "entry",
    testonly = True,
    srcs = ["entry.cc"],
    hdrs = ["fuzz.h"],
    deps = [
        "//client:internals",
        "//client:static",
    ],
    alwayslink = True,
)

[
    objwire_library(
        name = target,
        testonly = True,
        srcs = [target + "_fuzz.cc"],
        deps = [
            ":entry",
            "//client:internals",
        ] + {
            "session": ["//tests/simulation/world"],
            "shell": ["//client/cli:commands"],
        }.get(target, []),
        alwayslink = True,
    )
    for target in _TARGETS
]

[
    objwire_test(
        name = target + "_replay_test",
        srcs = ["replay.cc"],
        args = ["$(rootpath corpus/%s.hex)" % target],
        data = ["corpus/%s.hex" % target],
        deps = [
            ":entry",
            target,
        ],
    )
    for target in _TARGETS
]

# For `./dev fuzz`.
[
    objwire_binary(
        name = target + "_fuzzer",
        testonly = True,
        linkopts = ["-fsanitize=fuzzer"],
        tags = ["manual"],
        deps = [target],
    )
    for target in _TARGETS
]
