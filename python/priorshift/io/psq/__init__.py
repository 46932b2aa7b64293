"""The parts of the ``.psq`` format, which docs/file-format.md specifies."""
