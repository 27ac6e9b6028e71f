exports_files([
    "environment",
    "keyword_types.py",
    "passes_page.py",
    "runtime_schemas.py",
])
