exports_files([
    "bin/patchelf",
    "bin/python",
])
