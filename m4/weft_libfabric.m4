dnl SPDX-License-Identifier: BSD-3-Clause
dnl WEFT_LIBFABRIC: decides whether the libfabric provider is built, and where it is installed.
dnl Sets `libfabric` for the summary, and the conditional BUILD_LIBFABRIC.
AC_DEFUN([WEFT_LIBFABRIC], [
AC_ARG_WITH([libfabric], [AS_HELP_STRING([--without-libfabric], [leave out the libfabric provider])])
AC_ARG_WITH([libfabric-dir], [AS_HELP_STRING([--with-libfabric-dir=DIR],
    [install the libfabric provider there @<:@LIBDIR/libfabric@:>@])],
    [], [with_libfabric_dir='${libdir}/libfabric'])
AS_CASE([$with_libfabric_dir], [/*|'${'*], [],
    [AC_MSG_ERROR([--with-libfabric-dir needs an absolute path])])
AC_SUBST([libfabricdir], [$with_libfabric_dir])

AS_IF([test "$with_libfabric" = no], [libfabric="no: --without-libfabric was given"],
    [test "$enable_shared" = no], [libfabric="no: a provider is a shared object"],
    [PKG_CHECK_MODULES([LIBFABRIC], [libfabric >= 1.17], [libfabric=yes],
        [libfabric="no: libfabric 1.17 or later is missing (libfabric-dev)"])])
AS_IF([test "$with_libfabric" = yes && test "$libfabric" != yes],
    [AC_MSG_ERROR([the libfabric provider was asked for, but${libfabric@%:@no:}])])
AM_CONDITIONAL([BUILD_LIBFABRIC], [test "$libfabric" = yes])
])
