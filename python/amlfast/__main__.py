import sys

from amlfast.cli import main

sys.exit(main())
