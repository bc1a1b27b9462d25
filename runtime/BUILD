load("//tools:rules.bzl", "INLINE_MORE", "objwire_library", "objwire_shared_library", "objwire_test")

_HEADERS = glob(
    ["**/*.h"],
    exclude = ["testdata/**"],
)

filegroup(
    name = "installed_headers",
    srcs = _HEADERS,
    visibility = ["//:__pkg__"],
)

objwire_library(
    name = "headers",
    hdrs = _HEADERS,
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
    copts = INLINE_MORE,
    visibility = ["//:__pkg__"],
    exports = "exports.lds",
    deps = [
        ":headers",
        "@objwire_system//:utfcpp",
    ],
)

objwire_library(
    name = "runtime",
    srcs = [":libobjwire-runtime.so"],
    visibility = ["//visibility:public"],
    deps = [":headers"],
)

objwire_library(
    name = "family",
    testonly = True,
    hdrs = ["testdata/family.h"],
    deps = [":runtime"],
)

objwire_shared_library(
    name = "plugin.so",
    testonly = True,
    srcs = ["testdata/plugin.cc"],
    deps = [":runtime"],
)

[
    objwire_test(
        name = source.removesuffix(".cc"),
        data = [":plugin.so"] if source == "method_test.cc" else [],
        deps = [
            ":family",
            ":runtime",
            "//tests/support:errors",
        ],
    )
    for source in glob(["*_test.cc"])
]
