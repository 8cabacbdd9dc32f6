# SPDX-License-Identifier: BSD-3-Clause
# mca_btl_weft.so, the Open MPI component.
if OPENMPI
openmpicomponent_LTLIBRARIES = mca_btl_weft.la
mca_btl_weft_la_SOURCES = \
	src/adapters/openmpi/btl.h \
	src/adapters/openmpi/component.c \
	src/adapters/openmpi/hooks.c \
	src/adapters/openmpi/keys.c \
	src/adapters/openmpi/lanes.c \
	src/adapters/openmpi/messages.c \
	src/adapters/openmpi/peers.c \
	src/adapters/openmpi/registrations.c \
	src/adapters/openmpi/rma.c
mca_btl_weft_la_CPPFLAGS = $(AM_CPPFLAGS) $(OPENMPI_CPPFLAGS)
# It stays mapped, as a thread may still be inside the memory hook when Open MPI unloads it.
mca_btl_weft_la_LDFLAGS = -module -avoid-version -shared -Wl,-z,nodelete,-z,now
mca_btl_weft_la_LIBADD = libweft-memhooks.la libweft.la $(OPAL_LIBS)

# Installing links it again, against the libraries. Named outright, Automake would drop its rule.
install_btl = install-openmpicomponentLTLIBRARIES
$(install_btl): install-libLTLIBRARIES
endif
