dnl SPDX-License-Identifier: BSD-3-Clause
dnl WEFT_CMAKE: fills in the CMake package, which finds everything from its own place in libdir.
AC_DEFUN([WEFT_CMAKE], [
AX_RECURSIVE_EVAL([$includedir], [full_includedir])
AC_SUBST([LIB_TO_INCLUDE], [`realpath -ms --relative-to="$full_libdir" "$full_includedir"`])
AC_CONFIG_FILES([cmake/WeftConfig.cmake cmake/WeftConfigVersion.cmake])
])
