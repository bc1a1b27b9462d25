load("//tools:rules.bzl", "objwire_python_test", "objwire_shared_library", "objwire_test")

[
    objwire_test(
        name = source.removesuffix(".cc"),
        timeout = "long",
        data = [
            ":hosted.so",
            "//client/cli:objwire",
            "//examples",
        ],
        # A sanitizer has its own malloc.
        tags = ["no-sanitizer"] if source == "allocation_test.cc" else [],
        deps = ["//tests/support:network"],
    )
    for source in glob(["*_test.cc"])
]

objwire_shared_library(
    name = "hosted.so",
    testonly = True,
    srcs = ["testdata/hosted.cc"],
    deps = ["//client"],
)

[
    sh_test(
        name = source.removesuffix(".sh"),
        size = "medium",
        timeout = "long",
        srcs = [source],
        data = [
            "//:installed",
            "//examples",
        ],
        env_inherit = [
            "BAZEL",
            "BAZEL_CACHE",
        ],
        tags = ["no-sanitizer"] + {
            "package_test.sh": ["system-toolchain"],
            "workspace_test.sh": [
                "local",
                "system-toolchain",
            ],
        }.get(source, []),
    )
    for source in glob(["*_test.sh"])
]

[
    objwire_python_test(
        name = source.removesuffix(".py"),
        timeout = "long",
        data = [
            "samples_test.cc",
            "//:installed",
            "//broker:objwired",  # Brings the folder in which the Python module finds the libraries.
            "//examples",
            "//tests/support:programs.py",
        ],
        tags = ["no-sanitizer"],
    )
    for source in glob(["*_test.py"])
]
