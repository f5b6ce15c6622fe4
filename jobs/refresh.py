"""spark-submit job: publishes a release from the current corpus. Takes the arguments of `corpusvec refresh`."""

import sys

from corpusvec.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["refresh", *sys.argv[1:]]))
