exports_files(["README.md"])

# What `./dev install` and `./dev package` need.
filegroup(
    name = "installed",
    srcs = [
        ":manual",
        "//bench:objwire-bench",
        "//broker:daemon/objwired.service",
        "//broker:daemon/objwired.toml",
        "//broker:objwired",
        "//client:installed_headers",
        "//client:libobjwire.so",
        "//client/cli:objwire",
        "//client/python",
        "//examples:objwire-demo",
        "//proto:value.proto",
        "//proto:wire.proto",
        "//runtime:installed_headers",
        "//runtime:libobjwire-runtime.so",
        "//tools:install",
    ],
    visibility = ["//tests:__subpackages__"],
)

filegroup(
    name = "manual",
    srcs = [
        "CHANGELOG.md",
        "README.md",
    ] + glob(["docs/*.md"]),
    visibility = ["//tests:__subpackages__"],
)
