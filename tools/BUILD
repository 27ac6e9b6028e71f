exports_files([
    "environment",
    "passes_page.py",
])
