"""Runs pytest on the priorshift in a given folder, not on the editable install.

python -m tests.isolated FOLDER [pytest arguments]
"""

import sys
from pathlib import Path

if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    sys.meta_path[:] = [f for f in sys.meta_path if "editable" not in type(f).__module__]
    sys.path.insert(0, str(folder))

    import pytest

    import priorshift

    assert Path(priorshift.__file__).is_relative_to(folder), priorshift.__file__
    sys.exit(pytest.main(sys.argv[2:]))
