dnl SPDX-License-Identifier: BSD-3-Clause
dnl WEFT_OPENMPI: decides whether to build the Open MPI BTL, and sets $openmpi for the summary.
AC_DEFUN([WEFT_OPENMPI], [
AC_ARG_WITH([openmpi], [AS_HELP_STRING([--without-openmpi], [do not build the Open MPI BTL])])
AC_ARG_WITH([openmpi-componentdir], [AS_HELP_STRING([--with-openmpi-componentdir=DIR],
    [install mca_btl_weft.so in DIR @<:@LIBDIR/weft/openmpi@:>@])],
    [], [with_openmpi_componentdir='${libdir}/weft/openmpi'])
AS_CASE([$with_openmpi_componentdir], [yes|no|''],
    [AC_MSG_ERROR([--with-openmpi-componentdir needs a directory])])
AC_SUBST([openmpicomponentdir], [$with_openmpi_componentdir])

AS_IF([test "$with_openmpi" = no], [openmpi="no: --without-openmpi was given"],
    [test "$enable_shared" = no], [openmpi="no: a component is a shared library"],
    [PKG_CHECK_MODULES([OPENMPI], [ompi-c >= 4.1 ompi-c < 5], [WEFT_OPENMPI_HEADERS],
        [openmpi="no: Open MPI 4.1 is missing (libopenmpi-dev)"])])
AS_IF([test "$with_openmpi" = yes && test "$openmpi" != yes],
    [AC_MSG_ERROR([the Open MPI BTL was asked for, but${openmpi@%:@no:}])])
AM_CONDITIONAL([OPENMPI], [test "$openmpi" = yes])
])

AC_DEFUN([WEFT_OPENMPI_HEADERS], [
dnl As system headers, since they do not pass Weft's warnings.
weft_mpi_headers=`$PKG_CONFIG --variable=includedir ompi-c`
OPENMPI_CPPFLAGS=
for weft_flag in $OPENMPI_CFLAGS "-I$weft_mpi_headers/openmpi"; do
    OPENMPI_CPPFLAGS="$OPENMPI_CPPFLAGS `echo "$weft_flag" | sed 's/^-I/-isystem /'`"
done
OPAL_LIBS="`$PKG_CONFIG --libs-only-L ompi-c` -lopen-pal"
AC_SUBST([OPENMPI_CPPFLAGS])
AC_SUBST([OPAL_LIBS])

AC_LANG_PUSH([C])
weft_saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $OPENMPI_CPPFLAGS"
AC_CHECK_HEADER([opal/mca/btl/btl.h], [openmpi=yes],
    [openmpi="no: Open MPI's component headers are missing (its --with-devel-headers)"],
    [#include <opal_config.h>
     #include <opal/mca/pmix/pmix.h>])
CPPFLAGS=$weft_saved_CPPFLAGS
AC_LANG_POP([C])
])
