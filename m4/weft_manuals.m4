dnl SPDX-License-Identifier: BSD-3-Clause
dnl WEFT_MANUALS: finds scdoc. Defines the conditional MANUALS, and `manuals` for the summary.
AC_DEFUN([WEFT_MANUALS], [
AC_ARG_ENABLE([manuals], [AS_HELP_STRING([--disable-manuals], [leave out the manual pages])])
AC_CHECK_PROGS([SCDOC], [scdoc])
AS_IF([test "$enable_manuals" = no], [manuals="no: --disable-manuals was given"],
    [test -z "$SCDOC"], [manuals="no: scdoc is missing"],
    [manuals=yes])
AS_IF([test "$enable_manuals" = yes && test "$manuals" != yes],
    [AC_MSG_ERROR([manual pages were asked for, but${manuals@%:@no:}])])
AM_CONDITIONAL([MANUALS], [test "$manuals" = yes])
])
