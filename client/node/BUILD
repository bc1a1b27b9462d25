load("//tools:rules.bzl", "objwire_layer")

objwire_layer(
    name = "node",
    deps = [
        "//client:public_headers",
        "//client/access",
        "//client/calls",
        "//client/feeds",
        "//client/io",
        "//client/session",
        "//runtime",
    ],
)
