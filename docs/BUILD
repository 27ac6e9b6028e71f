exports_files(["passes.md"])
