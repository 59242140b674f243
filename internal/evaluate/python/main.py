"""What tuna starts. Any Python can parse this file, so an old one gets a clear message."""

import sys

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit("tuna needs Python 3.10 or later, and this is " + sys.version.split()[0])

from tuna_worker.serve import serve

serve(sys.argv[1])
