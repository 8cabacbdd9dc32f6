# SPDX-License-Identifier: BSD-3-Clause
# The appliance is built by its own script, against an installed Weft.
EXTRA_DIST += \
	examples/appliance/README.md \
	examples/appliance/build.sh \
	examples/appliance/init.c \
	examples/appliance/machine.c \
	examples/appliance/machine.h
