load("//tools:rules.bzl", "VERSION", "objwire_binary", "objwire_library", "objwire_unit")

package(default_visibility = ["//visibility:public"])

objwire_library(
    name = "program",
    srcs = ["program.cc"],
    hdrs = ["program.h"],
    local_defines = ['OBJWIRE_VERSION=\\"%s\\"' % VERSION],
    visibility = ["//:__subpackages__"],
    deps = [
        "//client:api",
        "//client/input",
        "@objwire_system//:cli11",
    ],
)

objwire_library(
    name = "authority",
    srcs = ["authority.cc"],
    hdrs = ["authority.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//client/io",
        "//runtime",
        "@objwire_system//:openssl",
    ],
)

objwire_unit(
    name = "commands",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "authority.cc",
            "main.cc",
            "program.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "authority.h",
            "program.h",
        ],
    ),
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":program",
        "//client:api",
        "//client/input",
        "//proto:headers",
        "@objwire_system//:editline",
        "@objwire_system//:json",
    ],
)

objwire_binary(
    name = "objwire",
    srcs = ["main.cc"],
    deps = [
        ":authority",
        ":commands",
        ":program",
        "//client",
    ],
)
