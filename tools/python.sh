#!/usr/bin/env bash
# The Python that the system's packages are for, with no files left behind.
exec /usr/bin/env python3 -B "$@"
