exports_files(
    ["exports.lds"],
    visibility = [":__subpackages__"],
)
