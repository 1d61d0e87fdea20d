"""`python -m toolwire_codegen`."""

from toolwire_codegen.cli import main

raise SystemExit(main())
