# SPDX-License-Identifier: BSD-3-Clause
# Tests of the manual against an installed Weft, so they are no part of `make check`.
EXTRA_DIST += \
	tests/docs/headers.sh tests/docs/idler.c tests/docs/outside.sh tests/docs/pages.py \
	tests/docs/part.sh tests/docs/reference.sh
