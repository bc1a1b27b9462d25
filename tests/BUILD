load("//tools:rules.bzl", "objwire_binary", "objwire_python_test", "objwire_shared_library", "objwire_test")

_TAGS = {
    "allocation_test.cc": ["no-sanitizer"],  # A sanitizer has its own malloc.
    "delivery_test.cc": ["concurrency"],
    "pipelining_test.cc": ["concurrency"],
    "stalls_test.cc": ["concurrency"],
    "streams_test.cc": ["concurrency"],
    "threads_test.cc": ["concurrency"],
}

_MORE_DEPS = {
    "evolution_test.cc": ["@objwire_system//:rapidcheck"],
    "real_classes_test.cc": [
        "//client:eigen",
        "//client:json",
    ],
}

[
    objwire_test(
        name = source.removesuffix(".cc"),
        timeout = "long",
        data = [
            ":exits_early",
            ":hosted.so",
            ":paused",
            "//client/cli:objwire",
            "//examples",
        ],
        tags = _TAGS.get(source, []),
        deps = [
            "//broker",
            "//broker/cluster",
            "//client:internals",
            "//client:static",
            "//client/cli:authority",
            "//tests/support:errors",
            "//tests/support:network",
            "//tests/support:process",
        ] + _MORE_DEPS.get(source, []),
    )
    for source in glob(["*_test.cc"])
]

[
    objwire_binary(
        name = name,
        testonly = True,
        srcs = ["testdata/" + name + ".cc"],
        deps = ["//client"],
    )
    for name in [
        "exits_early",
        "paused",
        "stage",
    ]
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
            ":stage",
            "//:installed",
            "//broker:objwired",  # Brings the folder in which the Python module finds the libraries.
            "//examples",
            "//tests/released:description.json",
            "//tests/support:programs.py",
        ],
        tags = ["no-sanitizer"],
    )
    for source in glob(["*_test.py"])
]
