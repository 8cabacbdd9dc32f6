dnl SPDX-License-Identifier: BSD-3-Clause
dnl Finds the compilers and libraries, and chooses the flavour and the plugins.
AC_PREREQ([2.69])
m4_define([weft_version], m4_esyscmd_s(
    [sed -n 's/^#define WEFT_VERSION_[A-Z]* \([0-9]*\).*/\1/p' include/weft/api/version.h |
        paste -sd.]))
AC_INIT([Weft], [weft_version], [], [weft])
AC_CONFIG_SRCDIR([include/weft/weft.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
m4_pattern_forbid([^(AX_|PKG_CHECK)], [install autoconf-archive and pkg-config])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects nostdinc tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

dnl Flavour
AC_ARG_ENABLE([debug], [AS_HELP_STRING([--enable-debug], [add assertions and trace logging])])
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
AC_ARG_ENABLE([unity], [AS_HELP_STRING([--enable-unity],
    [compile whole folders as one unit each, for a quicker clean build])])
AM_CONDITIONAL([UNITY], [test "$enable_unity" = yes])
AC_ARG_WITH([sanitizers], [AS_HELP_STRING([--with-sanitizers=LIST],
    [instrument everything, for example with address,undefined or thread])],
    [], [with_sanitizers=no])
AS_IF([test "$enable_debug" = yes],
    [flavor=debug optimize="-Og -g" WEFT_CPPFLAGS=-DWEFT_DEBUG],
    [flavor=release optimize=-O2])
: "${CFLAGS=$optimize}" "${CXXFLAGS=$optimize}"

dnl The API's structs are meant to be filled in part, hence -Wno-missing-field-initializers.
WEFT_FLAGS="-pthread -fvisibility=hidden -fno-plt -fno-semantic-interposition"
WEFT_FLAGS="$WEFT_FLAGS -Wall -Wextra -Wno-missing-field-initializers"
AS_IF([test "$enable_werror" = yes], [WEFT_FLAGS="$WEFT_FLAGS -Werror"])
AS_CASE([$with_sanitizers], [no], [],
    [yes], [AC_MSG_ERROR([--with-sanitizers needs a list, such as address,undefined])],
    [WEFT_FLAGS="$WEFT_FLAGS -fsanitize=$with_sanitizers -fno-sanitize-recover=all"
     WEFT_FLAGS="$WEFT_FLAGS -fno-omit-frame-pointer"])
dnl GCC warns that TSan ignores fences. Weft's order only memory that other processes share.
AS_CASE([$with_sanitizers], [*thread*],
    [AX_CHECK_COMPILE_FLAG([-Wtsan], [WEFT_FLAGS="$WEFT_FLAGS -Wno-tsan"], [], [-Werror])])

dnl Tools
AC_PROG_CC
AC_PROG_CXX
: "${AR_FLAGS=cr}" "${ARFLAGS=cr}"
AC_SUBST([ARFLAGS])
AM_PROG_AR
WEFT_STATIC_OPTION
LT_INIT([pic-only])
WEFT_STATIC_BEGIN
PKG_INSTALLDIR
AC_LANG([C++])
AX_CHECK_COMPILE_FLAG([-std=c++20], [], [AC_MSG_ERROR([Weft needs a C++20 compiler])])

dnl Libraries
AC_DEFUN([WEFT_REQUIRE], [PKG_CHECK_MODULES([$1], [$2], [],
    [AC_MSG_ERROR([$2 is missing; install $3, or run contrib/install-deps.sh])])])
PKG_PROG_PKG_CONFIG
WEFT_REQUIRE([FMT], [fmt >= 8], [libfmt-dev])
WEFT_REQUIRE([INIH], [inih], [libinih-dev])
WEFT_REQUIRE([CLI11], [CLI11], [libcli11-dev])
WEFT_REQUIRE([JSON], [nlohmann_json], [nlohmann-json3-dev])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [tests="make check"],
    [tests="cannot be built: cmocka is missing (libcmocka-dev)"])
CORE_LIBS=$INIH_LIBS
dnl Libtool links C++ libraries with -nostdlib, which drops the libpthread of glibc before 2.34.
AC_SEARCH_LIBS([pthread_create], [pthread])

AS_IF([test "$enable_shared" = yes],
    [AC_CHECK_LIB([ltdl], [lt_dlopenadvise], [CORE_LIBS="$CORE_LIBS -lltdl"],
        [AC_MSG_ERROR([libltdl is missing; install libltdl-dev, or use --disable-shared])])
     AC_CHECK_FUNC([dladdr], [], [CORE_LIBS="$CORE_LIBS -ldl"])],
    [WEFT_CPPFLAGS="$WEFT_CPPFLAGS -DWEFT_STATIC"])
AM_CONDITIONAL([LOADABLE_PLUGINS], [test "$enable_shared" = yes])

AC_ARG_WITH([pmem], [AS_HELP_STRING([--without-pmem], [do not use libpmem to persist memory])])
AS_IF([test "$with_pmem" = no], [pmem="no: --without-pmem was given"],
    [test "$enable_shared" = no], [pmem="no: it cannot be linked statically"],
    [PKG_CHECK_MODULES([PMEM], [libpmem],
        [pmem=yes CORE_LIBS="$CORE_LIBS $PMEM_LIBS"
         WEFT_CPPFLAGS="$WEFT_CPPFLAGS -DWEFT_HAVE_PMEM $PMEM_CFLAGS"],
        [pmem="no: it is missing (libpmem-dev)"])])
AS_IF([test "$with_pmem" = yes && test "$pmem" != yes],
    [AC_MSG_ERROR([libpmem was asked for, but${pmem@%:@no:}])])

dnl Plugins
WEFT_PLUGINS_BEGIN([shm,tcp,rc,dc,ud,rdmacm])
WEFT_PLUGIN([shm], [AC_CHECK_FUNC([memfd_create], [],
    [weft_missing="the C library has no memfd_create (glibc 2.27 has)"])])
WEFT_PLUGIN([tcp], [AC_CHECK_FUNC([getifaddrs], [],
    [weft_missing="the C library has no getifaddrs"])])
WEFT_RDMA_BEGIN
WEFT_RDMA_PLUGIN([rc])
WEFT_RDMA_PLUGIN([dc], [WEFT_RDMA_MLX5])
WEFT_RDMA_PLUGIN([ud])
WEFT_RDMA_PLUGIN([rdmacm])
WEFT_RDMA_END
WEFT_PLUGINS_END
WEFT_STATIC_END
dnl A plugin stays mapped: unloading one that has fork handlers can deadlock with a fork.
AC_SUBST([PLUGIN_LDFLAGS],
    ['-module -avoid-version -shared -Wl,-z,nodelete,--version-script=$(srcdir)/src/core/plugin.map'])

WEFT_MEMHOOKS
WEFT_LIBFABRIC
WEFT_OPENMPI
WEFT_MANUALS

dnl Libtool leaves the C++ runtime out of an archive's dependencies, and the C programs here need it.
AS_IF([test "$enable_shared" = no], [LIBS="$LIBS -lstdc++ -lm"])

dnl Installed programs find the library without LD_LIBRARY_PATH; the tools also in a moved tree.
AX_RECURSIVE_EVAL([$sysconfdir], [SYSTEM_CONFIG_DIR])
AX_RECURSIVE_EVAL([$bindir], [full_bindir])
AX_RECURSIVE_EVAL([$libdir], [full_libdir])
PRIVATE_LIBS=$ARCHIVE_LIBS
AS_IF([test "$enable_shared" = no], [PUBLIC_LIBS=$ARCHIVE_LIBS PRIVATE_LIBS=],
    [test "$prefix" != /usr],
    [PUBLIC_LIBS='-Wl,-rpath,${libdir}'
     bin_to_lib=`realpath -ms --relative-to="$full_bindir" "$full_libdir"`
     TOOL_LDFLAGS="-Wl,-rpath,'\$\$ORIGIN/$bin_to_lib'"])
WEFT_CMAKE

m4_map_args_w([WEFT_CPPFLAGS WEFT_FLAGS CORE_LIBS PUBLIC_LIBS PRIVATE_LIBS TOOL_LDFLAGS
    SYSTEM_CONFIG_DIR], [AC_SUBST(], [)])
dnl The sources read only WEFT_CPPFLAGS, so keep Autoconf's own macros off the command line.
AC_CONFIG_COMMANDS_PRE([DEFS=])
AC_CONFIG_FILES([Makefile weft.pc src/core/libweft.map src/core/base/build_info.cpp])
AC_OUTPUT

cat <<EOF

Weft $PACKAGE_VERSION
  prefix        $prefix
  flavour       $flavor ($CXX $CXXFLAGS)
  libweft.so    $enable_shared
  libweft.a     $weft_archive$weft_plugin_summary
  libpmem       $pmem
  libnuma       $numa
  libfabric     $libfabric
  Open MPI      $openmpi
  manual pages  $manuals
  sanitizers    $with_sanitizers
  tests         $tests

EOF
