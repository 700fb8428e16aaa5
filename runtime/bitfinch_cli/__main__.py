import sys

from bitfinch_cli.main import main

sys.exit(main())
