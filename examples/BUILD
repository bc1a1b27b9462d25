load("//tools:rules.bzl", "objwire_binary")

package(default_visibility = ["//:__subpackages__"])

objwire_binary(
    name = "objwire-demo",
    srcs = ["demo/service.cc"],
    deps = [
        "//client",
        "//client/cli:program",
    ],
)

objwire_binary(
    name = "demo_client",
    srcs = ["demo/client.cc"],
    deps = ["//client"],
)
