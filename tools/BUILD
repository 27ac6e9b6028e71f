exports_files([
    "environment",
    "passes_page.py",
    "runtime_schemas.py",
])
