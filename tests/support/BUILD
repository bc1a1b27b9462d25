load("//tools:rules.bzl", "objwire_library")

package(default_visibility = ["//:__subpackages__"])

objwire_library(
    name = "process",
    srcs = [
        "etcd.cc",
        "process.cc",
        "raw_socket.cc",
    ],
    hdrs = [
        "etcd.h",
        "process.h",
        "raw_socket.h",
    ],
    deps = ["//client/io"],
)

objwire_library(
    name = "errors",
    testonly = True,
    hdrs = ["errors.h"],
    deps = ["//runtime"],
)

objwire_library(
    name = "network",
    testonly = True,
    srcs = ["network.cc"],
    hdrs = ["network.h"],
    data = [
        "//broker:objwired",
        "//examples:objwire-demo",
    ],
    deps = [
        ":errors",
        ":process",
        "//broker",
        "//client:internals",
        "//client/cli:authority",
        "@objwire_system//:gmock_main",
        "@objwire_system//:spdlog",
    ],
)

exports_files(["programs.py"])
