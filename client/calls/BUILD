load("//tools:rules.bzl", "INLINE_MORE", "objwire_layer")

objwire_layer(
    name = "calls",
    copts = INLINE_MORE,
    test_deps = [
        "//tests/simulation/world",
        "//tests/support:errors",
    ],
    deps = [
        "//client:public_headers",
        "//client/access",
        "//client/io",
        "//proto:headers",
        "//runtime",
    ],
)
