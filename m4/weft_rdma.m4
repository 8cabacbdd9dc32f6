dnl SPDX-License-Identifier: BSD-3-Clause
dnl Finds rdma-core and libnuma for the RDMA plugins, and decides the form of their common helper.

dnl WEFT_RDMA_PROVIDERS
dnl Sets `weft_providers` to the drivers that RDMA_STATIC_PROVIDERS asks for, with commas, and
dnl `weft_archives` to the options that link them.
AC_DEFUN([WEFT_RDMA_PROVIDERS], [
weft_wanted=${RDMA_STATIC_PROVIDERS:-rxe,siw,mlx5} weft_offered= weft_providers= weft_archives=
dnl Beside a shared library, rc and dc are compiled to call libmlx5 wherever there is one.
AS_IF([test "$enable_shared" = yes && test "$enable_dc" != no], [weft_wanted=$weft_wanted,mlx5])
for weft_flag in `$PKG_CONFIG --static --libs-only-l libibverbs`; do
    weft_library=${weft_flag@%:@-l}
    weft_name=${weft_library%-rdmav*}
    AS_CASE([$weft_name], [ibverbs|pthread|nl-*|m|dl|rt], [continue])
    AS_CASE(["$weft_offered "], [*" $weft_name "*], [continue])
    weft_offered="$weft_offered $weft_name"
    AS_CASE([",$weft_wanted,"], [*,all,*|*",$weft_name,"*],
        [weft_providers=$weft_providers${weft_providers:+,}$weft_name
         weft_archives="$weft_archives -l:lib$weft_library.a"])
done
for weft_name in `echo "$RDMA_STATIC_PROVIDERS" | tr , ' '`; do
    AS_CASE([" all$weft_offered "], [*" $weft_name "*], [],
        [AC_MSG_ERROR([RDMA_STATIC_PROVIDERS: no driver "$weft_name"; there are: all$weft_offered])])
done
])

dnl WEFT_RDMA_STATIC_LIBS
dnl A static libibverbs has only the drivers that a program names, and those exist only as archives.
dnl So libweft.a links rdma-core by file name, even into a dynamic program.
AC_DEFUN([WEFT_RDMA_STATIC_LIBS], [
WEFT_RDMA_PROVIDERS
weft_rdma_archives="`$PKG_CONFIG --libs-only-L libibverbs` -l:librdmacm.a$weft_archives"
weft_rdma_archives="$weft_rdma_archives -l:libibverbs.a -lnl-route-3 -lnl-3"
RDMA_STATIC_CPPFLAGS=-DRDMA_STATIC_PROVIDERS=$weft_providers
weft_saved_libs=$LIBS LIBS="$weft_rdma_archives -pthread $LIBS"
CPPFLAGS="$CPPFLAGS $RDMA_STATIC_CPPFLAGS"
AC_LINK_IFELSE([AC_LANG_PROGRAM([@%:@include <infiniband/verbs.h>], [ibv_get_device_list(0);])], [],
    [weft_unarchivable="rdma-core lacks static libraries" RDMA_STATIC_CPPFLAGS=])
LIBS=$weft_saved_libs
AS_IF([test "$enable_shared" = no],
    [weft_rdma_missing=$weft_unarchivable VERBS_LIBS=$weft_rdma_archives
     VERBS_CFLAGS="$VERBS_CFLAGS $RDMA_STATIC_CPPFLAGS"])
])

dnl WEFT_RDMA_MLX5
dnl The checks of a plugin that needs libmlx5.
AC_DEFUN([WEFT_RDMA_MLX5], [
AS_IF([test "$enable_shared" = no],
    [AS_CASE([$VERBS_LIBS], [*libmlx5.a*], [], [weft_missing="RDMA_STATIC_PROVIDERS lacks mlx5"])],
    [PKG_CHECK_EXISTS([libmlx5], [weft_libs=`$PKG_CONFIG --libs libmlx5`],
        [weft_missing="rdma-core was built without its mlx5 provider"])])
])

dnl WEFT_RDMA_BEGIN
dnl Comes after WEFT_PLUGINS_BEGIN.
AC_DEFUN([WEFT_RDMA_BEGIN], [
AC_ARG_VAR([RDMA_STATIC_PROVIDERS], [the RDMA drivers for libweft.a, or all @<:@rxe,siw,mlx5@:>@])
AC_SUBST([RDMA_STATIC_CPPFLAGS])
AC_ARG_WITH([numa], [AS_HELP_STRING([--without-numa], [do not use libnuma in the RDMA plugins])])
weft_rdma_missing= weft_rdma_form= weft_saved_flags=$CPPFLAGS
PKG_CHECK_MODULES([VERBS], [libibverbs >= 1.13 librdmacm], [],
    [weft_rdma_missing="rdma-core 35 or later is missing (libibverbs-dev, librdmacm-dev)"])
AS_IF([test -z "$weft_rdma_missing"],
    [CPPFLAGS="$CPPFLAGS $VERBS_CFLAGS"
     AC_CHECK_DECL([ibv_wr_flush], [WEFT_CPPFLAGS="$WEFT_CPPFLAGS -DWEFT_HAVE_IBV_FLUSH"], [],
         [@%:@include <infiniband/verbs.h>])
     AC_CHECK_DECL([ibv_wr_atomic_write],
         [WEFT_CPPFLAGS="$WEFT_CPPFLAGS -DWEFT_HAVE_IBV_ATOMIC_WRITE"], [],
         [@%:@include <infiniband/verbs.h>])
     AS_IF([test "$weft_archive" = yes], [WEFT_RDMA_STATIC_LIBS])
     WEFT_CPPFLAGS="$WEFT_CPPFLAGS $VERBS_CFLAGS" CPPFLAGS=$weft_saved_flags])

AS_IF([test "$with_numa" = no], [numa="no: --without-numa was given"],
    [PKG_CHECK_MODULES([NUMA], [numa],
        [numa=yes WEFT_CPPFLAGS="$WEFT_CPPFLAGS -DWEFT_HAVE_NUMA $NUMA_CFLAGS"],
        [numa="no: it is missing (libnuma-dev)"])])
AS_IF([test "$with_numa" = yes && test "$numa" != yes],
    [AC_MSG_ERROR([libnuma was asked for, but${numa@%:@no:}])])

dnl A process must have one copy of the helper, so a shared build has all four plugins in one form.
weft_saved_all=$weft_builtin_all
AS_CASE(["$enable_shared $weft_builtin_named "],
    [yes*" rc "*|yes*" dc "*|yes*" ud "*|yes*" rdmacm "*], [weft_builtin_all=yes])
])

dnl WEFT_RDMA_PLUGIN(NAME, [CHECKS])
dnl As WEFT_PLUGIN. $(NAME_LIBS) has only what the plugin needs beyond the helper's libraries.
AC_DEFUN([WEFT_RDMA_PLUGIN], [
WEFT_PLUGIN([$1], [AS_IF([test -n "$weft_rdma_missing"], [weft_missing=$weft_rdma_missing], [$2])])
AS_CASE([$weft_form], ["built in"|loadable], [weft_rdma_form=$weft_form])
])

dnl WEFT_RDMA_END
dnl Defines the conditionals BUILD_VERBS, BUILTIN_VERBS and ARCHIVE_VERBS.
AC_DEFUN([WEFT_RDMA_END], [
weft_builtin_all=$weft_saved_all
AS_CASE(["$weft_archive$ARCHIVE_PLUGINS "], [yes*" rc "*|yes*" dc "*|yes*" ud "*|yes*" rdmacm "*],
    [weft_rdma_archived=yes weft_archive_note="; RDMA drivers: $weft_providers"
     ARCHIVE_LIBS="$ARCHIVE_LIBS $weft_rdma_archives $NUMA_LIBS"],
    [weft_rdma_archived=no weft_archive_note=${weft_unarchivable:+; $weft_unarchivable}])
weft_unarchivable=
AM_CONDITIONAL([ARCHIVE_VERBS], [test "$weft_rdma_archived" = yes])
AM_CONDITIONAL([BUILD_VERBS], [test -n "$weft_rdma_form"])
AM_CONDITIONAL([BUILTIN_VERBS], [test "$weft_rdma_form" = "built in"])
])
