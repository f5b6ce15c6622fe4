"""spark-submit job: checks the driver and the executors. Takes the arguments of `corpusvec doctor`."""

import sys

from corpusvec.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["doctor", *sys.argv[1:]]))
