"""Builds the wheel and the tarball."""
