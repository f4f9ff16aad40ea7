exports_files(["bin/python"])
