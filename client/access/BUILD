load("//tools:rules.bzl", "objwire_layer")

objwire_layer(
    name = "access",
    code_deps = ["@objwire_system//:openssl"],
    test_deps = ["//tests/support:errors"],
    deps = [
        "//client:public_headers",
        "//client/io",
        "//proto:headers",
        "//runtime",
    ],
)
