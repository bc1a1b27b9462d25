load("//tools:rules.bzl", "INLINE_MORE", "objwire_layer")

objwire_layer(
    name = "io",
    code_deps = [
        "@objwire_system//:openssl",
        "@objwire_system//:spdlog",
    ],
    copts = INLINE_MORE,
    test_deps = [
        "//tests/simulation/world",
        "//tests/support:process",
    ],
    deps = [
        "//proto:headers",
        "//runtime",
        "@objwire_system//:asio",
    ],
)
