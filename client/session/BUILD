load("//tools:rules.bzl", "INLINE_MORE", "objwire_layer")

objwire_layer(
    name = "session",
    copts = INLINE_MORE,
    test_deps = [
        "//tests/simulation/world",
        "//tests/support:errors",
    ],
    deps = [
        "//client/access",
        "//client/calls",
        "//client/io",
        "//proto:headers",
        "//runtime",
    ],
)
