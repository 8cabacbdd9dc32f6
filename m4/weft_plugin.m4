dnl SPDX-License-Identifier: BSD-3-Clause
dnl Decides for each transport plugin whether it is loadable, built in or left out.

dnl WEFT_PLUGINS_BEGIN(KNOWN)
dnl KNOWN lists, with commas, every transport name that settings may use, installed or not.
AC_DEFUN([WEFT_PLUGINS_BEGIN], [
AC_SUBST([KNOWN_TRANSPORTS], ["$1"])
AC_ARG_WITH([builtin-plugins],
    [AS_HELP_STRING([--with-builtin-plugins=all|LIST],
        [link these plugins into libweft @<:@none into libweft.so, all into libweft.a@:>@])],
    [], [AS_IF([test "$enable_shared" = yes],
        [with_builtin_plugins=no], [with_builtin_plugins=all])])
AS_CASE([$with_builtin_plugins],
    [yes|all], [weft_builtin_all=yes weft_builtin_named=],
    [no|none], [weft_builtin_all=no weft_builtin_named=],
    [weft_builtin_all=no weft_builtin_named=`echo "$with_builtin_plugins" | tr , ' '`])
weft_declared= weft_builtin= weft_plugin_summary= weft_unarchivable=
])

dnl WEFT_PLUGIN(NAME, [CHECKS])
dnl CHECKS sets `weft_missing` to a reason if the plugin cannot be built, and `weft_libs` to what it
dnl links. Defines --disable-NAME, $(NAME_LIBS), and the conditionals BUILD_NAME (in either form)
dnl and BUILTIN_NAME. Adds the plugin to $(ARCHIVE_PLUGINS) too, unless it is missing from a list of
dnl built-in ones or `weft_unarchivable` is set.
AC_DEFUN([WEFT_PLUGIN], [
AC_ARG_ENABLE([$1], [AS_HELP_STRING([--disable-$1], [leave out the $1 plugin])])
weft_declared="$weft_declared $1" weft_missing= weft_libs=
AS_CASE([" $weft_builtin_named "], [*" $1 "*], [weft_named=yes], [weft_named=no])
AS_IF([test "$enable_$1" = no], [weft_missing="--disable-$1 was given"], [$2])
AS_IF([test -n "$weft_missing"],
        [weft_form="left out: $weft_missing"
         AS_IF([test "$weft_named" = yes || test "$enable_$1" = yes],
             [AC_MSG_ERROR([the $1 plugin was asked for, but $weft_missing])])],
    [test "$weft_named" = yes || test "$weft_builtin_all" = yes],
        [weft_form="built in" weft_builtin="$weft_builtin $1"],
    [test "$enable_shared" = yes], [weft_form=loadable],
    [weft_form="left out: a static build has only what --with-builtin-plugins names"])
AS_CASE(["$weft_unarchivable/$weft_form/$weft_builtin_named"], ["/built in/"*|/loadable/],
    [ARCHIVE_PLUGINS="$ARCHIVE_PLUGINS $1"])
AC_SUBST(m4_toupper([$1])[_LIBS], [$weft_libs])
AM_CONDITIONAL([BUILD_]m4_toupper([$1]), [test "${weft_form%%:*}" != "left out"])
AM_CONDITIONAL([BUILTIN_]m4_toupper([$1]), [test "$weft_form" = "built in"])
weft_plugin_summary="$weft_plugin_summary
  m4_format([%-13s], [plugin $1]) $weft_form"
])

dnl WEFT_PLUGIN_TABLE(PREFIX, NAMES)
dnl Spells out the plugins of one library for build_info.cpp.
AC_DEFUN([WEFT_PLUGIN_TABLE], [
for weft_name in $2; do
    $1_DECLARATIONS="${$1_DECLARATIONS} WEFT_PLUGIN_ENTRY($weft_name);"
    $1_ROWS="${$1_ROWS} {\"$weft_name\", weft_plugin_$weft_name},"
done
AC_SUBST([$1_DECLARATIONS])
AC_SUBST([$1_ROWS])
])

dnl WEFT_PLUGINS_END
dnl Checks the list of built-in plugins, and hides their entry points in libweft.so.
AC_DEFUN([WEFT_PLUGINS_END], [
for weft_name in $weft_builtin_named; do
    AS_CASE(["$weft_declared "], [*" $weft_name "*], [],
        [AC_MSG_ERROR([--with-builtin-plugins: no plugin "$weft_name"; there are:$weft_declared])])
done
WEFT_PLUGIN_TABLE([BUILTIN], [$weft_builtin])
WEFT_PLUGIN_TABLE([ARCHIVE], [$ARCHIVE_PLUGINS])
for weft_name in $weft_builtin; do
    BUILTIN_SYMBOLS="$BUILTIN_SYMBOLS weft_plugin_$weft_name;"
done
AC_SUBST([BUILTIN_SYMBOLS])
])
