workspace(name = "objwire")

load("//third_party:system.bzl", "objwire_dependencies")

objwire_dependencies()
