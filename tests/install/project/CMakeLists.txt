# SPDX-License-Identifier: BSD-3-Clause
# A project outside Weft, in C alone. The test puts examples/hello.c beside it.
cmake_minimum_required(VERSION 3.13)
project(outside C)

find_package(Weft ${WANTED} REQUIRED)
find_package(Weft REQUIRED) # As a subproject would.

add_executable(hello hello.c)
target_link_libraries(hello Weft::weft)
add_executable(probe probe.c)
target_link_libraries(probe Weft::weft Weft::memhooks)
target_link_options(probe PRIVATE LINKER:--as-needed)

# The archive in a program that is dynamic otherwise.
add_executable(hello_mixed hello.c)
target_link_libraries(hello_mixed Weft::weft_static)

add_executable(hello_static hello.c)
target_link_libraries(hello_static Weft::weft_static -static)
add_executable(probe_static probe.c)
target_link_libraries(probe_static Weft::weft_static Weft::memhooks_static -static)
