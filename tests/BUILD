load("//tools:rules.bzl", "objwire_shared_library", "objwire_test")

[
    objwire_test(
        name = source.removesuffix(".cc"),
        size = "medium",
        data = [
            ":hosted.so",
            "//:README.md",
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

sh_test(
    name = "install_test",
    size = "medium",
    srcs = ["install_test.sh"],
    data = [
        "//:installed",
        "//examples",
    ],
    tags = ["no-sanitizer"],
)
