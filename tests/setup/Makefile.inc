# SPDX-License-Identifier: BSD-3-Clause
# Tests of settings, the log, plugin loading, weft-info and the installed libraries.
setup_programs = \
	tests/setup/config_file \
	tests/setup/context \
	tests/setup/loading \
	tests/setup/log \
	tests/setup/selection \
	tests/setup/settings
setup_scripts = tests/setup/info.sh tests/setup/layers.sh \
	tests/setup/linkage.sh tests/setup/moved_tree.sh
setup_libs = tests/setup/libfixture.la libweft.la $(CMOCKA_LIBS)

check_PROGRAMS += $(setup_programs)
dist_check_SCRIPTS += $(setup_scripts)
TESTS += $(setup_programs) $(setup_scripts)
threaded_tests += tests/setup/context
EXTRA_DIST += tests/setup/common.sh

check_LTLIBRARIES += tests/setup/libfixture.la
tests_setup_libfixture_la_SOURCES = tests/setup/fixture.c tests/setup/fixture.h

if LOADABLE_PLUGINS
check_LTLIBRARIES += tests/setup/libweft-sample.la
tests_setup_libweft_sample_la_SOURCES = tests/setup/sample_plugin.c
tests_setup_libweft_sample_la_LDFLAGS = $(PLUGIN_LDFLAGS) -rpath /nowhere
endif

# Each program's source is the .c file of its name.
tests_setup_config_file_LDADD = $(setup_libs)
tests_setup_context_LDADD = $(setup_libs)
tests_setup_loading_LDADD = $(setup_libs)
tests_setup_log_LDADD = $(setup_libs)
tests_setup_selection_LDADD = $(setup_libs)
tests_setup_settings_LDADD = $(setup_libs)
