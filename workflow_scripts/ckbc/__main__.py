import sys

from ckbc.cli.main import main

sys.exit(main())
