import sys

from stt_workflows.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
