load("//tools:rules.bzl", "objwire_library", "objwire_shared_library", "objwire_test")

objwire_library(
    name = "headers",
    hdrs = glob(["**/*.h"]),
)

# Always a shared library, so that a process has one runtime however many libraries use it.
objwire_shared_library(
    name = "libobjwire-runtime.so",
    srcs = glob(
        ["**/*.cc"],
        exclude = [
            "**/*_test.cc",
            "testdata/**",
        ],
    ),
    visibility = ["//:__pkg__"],
    deps = [
        ":headers",
        "@system//:utfcpp",
    ],
)

objwire_library(
    name = "runtime",
    srcs = [":libobjwire-runtime.so"],
    visibility = ["//visibility:public"],
    deps = [":headers"],
)
