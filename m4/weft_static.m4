dnl SPDX-License-Identifier: BSD-3-Clause
dnl Decides whether libweft.a is made, and what a program must link beside it.

dnl WEFT_STATIC_OPTION
dnl Comes before LT_INIT, which fills in a default for --enable-static.
AC_DEFUN([WEFT_STATIC_OPTION], [weft_static_asked=$enable_static])

dnl WEFT_STATIC_BEGIN
dnl Comes after LT_INIT. Sets `weft_archive`, and keeps libtool from compiling every file twice:
dnl the archive is made of the shared library's objects.
AC_DEFUN([WEFT_STATIC_BEGIN], [
AS_IF([test "$enable_shared" = no],
        [weft_archive=yes WEFT_FLAGS="$WEFT_FLAGS -ffunction-sections -fdata-sections"],
    [test "$enable_static" = no], [weft_archive="no: --disable-static was given"],
    [test "$with_sanitizers" != no && test -z "$weft_static_asked"],
        [weft_archive="no: with sanitizers it needs --enable-static"],
    [weft_archive=yes])
AS_IF([test "$enable_shared" = yes], [enable_static=no])
])

dnl WEFT_STATIC_TOOLS
dnl How to make one relocatable object, of machine code even under -flto, with inih inside it.
AC_DEFUN([WEFT_STATIC_TOOLS], [
AC_CHECK_TOOL([OBJCOPY], [objcopy])
AS_IF([test -z "$OBJCOPY"],
    [AC_MSG_ERROR([libweft.a needs objcopy; install binutils, or use --disable-static])])
PARTIAL_LINK_FLAGS="-r -nostdlib -fPIC -Wl,--build-id=none"
dnl GCC 12 crashes if it has to split such a link into partitions.
weft_lto_flags="-flinker-output=nolto-rel -flto-partition=none"
AS_CASE([" $CXXFLAGS"], [*" -flto"*],
    [AX_CHECK_COMPILE_FLAG([$weft_lto_flags],
        [PARTIAL_LINK_FLAGS="$PARTIAL_LINK_FLAGS $weft_lto_flags"])])
ARCHIVE_INIH=`$PKG_CONFIG --variable=libdir inih`/libinih.a
AS_IF([test ! -f "$ARCHIVE_INIH"],
    [ARCHIVE_INIH= ARCHIVE_LIBS="$ARCHIVE_LIBS $INIH_LIBS"
     weft_archive="$weft_archive; inih has no archive, so programs link its shared library"])
])

dnl WEFT_STATIC_END
dnl Comes after WEFT_PLUGINS_END. Defines the conditional ARCHIVE, and $(ARCHIVE_LIBS).
AC_DEFUN([WEFT_STATIC_END], [
AS_IF([test "$weft_archive" = yes && test -z "$ARCHIVE_PLUGINS"],
    [weft_archive="no: it would have no plugin"
     AS_IF([test "$weft_static_asked" = yes || test "$enable_shared" = no],
         [AC_MSG_ERROR([libweft.a loads no plugins; use --with-builtin-plugins=all or a list])])])
AM_CONDITIONAL([ARCHIVE], [test "$weft_archive" = yes])
AS_IF([test "$weft_archive" = yes],
    [weft_archive="with$ARCHIVE_PLUGINS$weft_archive_note"
     WEFT_STATIC_TOOLS
     dnl A C program needs the C++ runtime named.
     ARCHIVE_LIBS="$ARCHIVE_LIBS -lresolv -lstdc++ -lm -pthread"])
m4_map_args_w([ARCHIVE_INIH ARCHIVE_LIBS ARCHIVE_PLUGINS PARTIAL_LINK_FLAGS], [AC_SUBST(], [)])
])
