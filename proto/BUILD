load("//tools:rules.bzl", "objwire_binary", "objwire_library", "objwire_test")

package(default_visibility = [
    "//client:__subpackages__",
    "//tests:__subpackages__",
])

_PROTOS = [
    "value.proto",
    "wire.proto",
]

exports_files(
    _PROTOS,
    visibility = ["//visibility:public"],
)

genrule(
    name = "generate",
    srcs = _PROTOS,
    outs = [name.replace(".proto", suffix) for name in _PROTOS for suffix in (".pb.cc", ".pb.h")],
    cmd = "$(location @system//:protoc) --cpp_out=$(GENDIR) $(SRCS)",
    tools = ["@system//:protoc"],
)

objwire_library(
    name = "headers",
    hdrs = glob(["*.h"]) + [
        "value.pb.h",
        "wire.pb.h",
    ],
    deps = [
        "//runtime",
        "@system//:protobuf",
    ],
)

objwire_library(
    name = "proto",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_benchmark.cc",
            "*_test.cc",
        ],
    ) + [
        "value.pb.cc",
        "wire.pb.cc",
    ],
    deps = [
        ":headers",
        "@system//:simdjson",
    ],
    alwayslink = True,
)

objwire_test(
    name = "codec_test",
    deps = [
        ":proto",
        "//tests/support:errors",
        "@system//:rapidcheck",
    ],
)

objwire_binary(
    name = "codec_benchmark",
    srcs = ["codec_benchmark.cc"],
    deps = [
        ":proto",
        "@system//:benchmark",
    ],
)
