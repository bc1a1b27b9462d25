load("//tools:rules.bzl", "objwire_library")

package(default_visibility = ["//:__subpackages__"])

objwire_library(
    name = "process",
    srcs = ["process.cc"],
    hdrs = ["process.h"],
)
