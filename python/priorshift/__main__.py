"""``python -m priorshift`` is the ``priorshift`` command."""

from priorshift.cli import main

if __name__ == "__main__":
    main()
