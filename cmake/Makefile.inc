# SPDX-License-Identifier: BSD-3-Clause
# The package for CMake's find_package(Weft).
cmakedir = $(libdir)/cmake/Weft
cmake_DATA = cmake/WeftConfig.cmake cmake/WeftConfigVersion.cmake
