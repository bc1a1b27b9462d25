load("//tools:rules.bzl", "INLINE_MORE", "objwire_layer")

objwire_layer(
    name = "feeds",
    copts = INLINE_MORE,
    deps = [
        "//client:public_headers",
        "//client/access",
        "//client/calls",
        "//client/io",
        "//proto:headers",
        "//runtime",
    ],
)
