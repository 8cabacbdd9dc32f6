# SPDX-License-Identifier: BSD-3-Clause
# libweft.a: the objects of libweft and of its plugins as one object, which exports only the API.
if ARCHIVE
lib_LIBRARIES += libweft.a
libweft_a_SOURCES =
libweft_a_LIBADD = src/archive/weft.o
CLEANFILES += src/archive/weft.o

# What libweft.la lacks, or has in a form that needs a shared library.
noinst_LTLIBRARIES += src/archive/libparts.la
src_archive_libparts_la_SOURCES = src/archive/resolver.cpp
src_archive_libparts_la_CPPFLAGS = $(AM_CPPFLAGS) -DWEFT_STATIC -UWEFT_HAVE_PMEM \
	$(RDMA_STATIC_CPPFLAGS)
if ARCHIVE_VERBS
archive_helpers = src/plugins/libverbs.la
src_archive_libparts_la_SOURCES += src/plugins/verbs/static_providers.c
endif
if LOADABLE_PLUGINS
src_archive_libparts_la_SOURCES += $(core_variants)
nodist_src_archive_libparts_la_SOURCES = src/core/base/build_info.cpp
replaced_sources = $(core_variants) $(core_shared_only) src/core/base/build_info.cpp
pic_folder = .libs/
else
libweft_la_LIBADD += src/archive/libparts.la $(ARCHIVE_LIBS)
endif

archive_objects = $(filter-out $(replaced_sources:.cpp=.lo),$(libweft_la_OBJECTS))
archive_libraries = src/archive/libparts.la $(archive_helpers) \
	$(patsubst %,src/plugins/lib%.la,$(ARCHIVE_PLUGINS:rdmacm=cm))

# With no section groups and no global symbols, a program's own {fmt}, inih or templates can
# neither replace Weft's nor be replaced by them. objcopy hides a unique symbol only once it is weak.
src/archive/weft.o: $(archive_objects) $(archive_libraries)
	$(AM_V_GEN)$(CXX) $(CXXFLAGS) $(filter -fuse-ld=%,$(LDFLAGS)) $(PARTIAL_LINK_FLAGS) -o $@.tmp \
		$(foreach lo,$(archive_objects),$(dir $(lo))$(pic_folder)$(notdir $(lo:.lo=.o))) \
		-Wl,--whole-archive \
		$(foreach la,$(archive_libraries),$(dir $(la)).libs/$(notdir $(la:.la=.a))) \
		-Wl,--no-whole-archive $(ARCHIVE_INIH)
	$(AM_V_at)$(OBJCOPY) --remove-section=.group \
		$$($(NM) $@.tmp | sed -n 's/^[0-9a-f]* u /--weaken-symbol=/p') $@.tmp
	$(AM_V_at)$(OBJCOPY) --wildcard --keep-global-symbol='weft_*' \
		--localize-symbol='weft_plugin_*' $@.tmp
	$(AM_V_at)mv $@.tmp $@
endif
