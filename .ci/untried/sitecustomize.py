"""With this folder on PYTHONPATH, every process takes numba for a release that was never tried."""

import numba

numba.version_info = numba.version_info._replace(short=(99, 0))
