"""Fuzzing of the parsers: ``make fuzz``.

A harness has ``seeds()``, its first inputs, and ``check(data, folder)``, which raises unless those
bytes give a result or a clear error. ``check`` may write in the folder.
"""

HARNESSES = ("psq_contents", "psq_container", "tables", "lequa")
