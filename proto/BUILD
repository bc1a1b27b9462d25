load("//tools:rules.bzl", "INLINE_MORE", "objwire_binary", "objwire_library", "objwire_test")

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
    # Under objwire/, as two files of one name in a process would abort it.
    cmd = """out=$$(mktemp -d)
        $(location @objwire_system//:protoc) --proto_path=objwire/proto=$$(dirname $(location wire.proto)) \\
            --cpp_out=$$out $(SRCS)
        mv $$out/objwire/proto/* $(RULEDIR) && rm -r $$out""",
    tools = ["@objwire_system//:protoc"],
)

objwire_library(
    name = "headers",
    hdrs = glob(["*.h"]) + [
        "value.pb.h",
        "wire.pb.h",
    ],
    deps = [
        "//runtime",
        "@objwire_system//:protobuf",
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
    copts = INLINE_MORE,
    deps = [
        ":headers",
        "//runtime",
        "@objwire_system//:simdjson",
    ],
    alwayslink = True,
)

objwire_test(
    name = "codec_test",
    deps = [
        ":headers",
        ":proto",
        "//runtime",
        "//tests/support:errors",
        "@objwire_system//:rapidcheck",
    ],
)

objwire_binary(
    name = "codec_benchmark",
    srcs = ["codec_benchmark.cc"],
    deps = [
        ":headers",
        ":proto",
        "//runtime",
        "@objwire_system//:benchmark",
    ],
)
