"""What tuna starts. Any Python can parse this file, so an old one gets a clear message."""

import os
import sys

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit("tuna needs Python 3.10 or later, and this is " + sys.version.split()[0])

# Python would look for every module among this package's own. It is to find the package.
sys.path[0] = os.path.dirname(sys.path[0])  # noqa: PTH120

from tuna_autotuner.worker.serve import serve  # noqa: E402

serve(sys.argv[1])
