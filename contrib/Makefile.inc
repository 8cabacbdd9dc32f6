# SPDX-License-Identifier: BSD-3-Clause
# What is installed for people: weft.conf, the manual pages and bash completion.
EXTRA_DIST += debian tests/packaging src/tools/completion.sh

if MANUALS
man1_MANS = weft-info.1 weft-perf.1 weft-io-demo.1
man5_MANS = weft.conf.5
CLEANFILES += $(man1_MANS) $(man5_MANS)
endif

weft-%.1: $(srcdir)/docs/man/weft-%.1.scd
	$(AM_V_GEN)$(SCDOC) <$< >$@.new && mv $@.new $@

# The page's list of settings is weft.conf itself.
weft.conf.5: docs/man/weft.conf.5.scd docs/man/settings.awk contrib/weft.conf Makefile
	$(AM_V_GEN)$(AWK) -v directory='$(sysconfdir)' -f $(srcdir)/docs/man/settings.awk \
		$(srcdir)/contrib/weft.conf $(srcdir)/docs/man/weft.conf.5.scd | $(SCDOC) >$@.new && \
		mv $@.new $@

completionsdir = $(datadir)/bash-completion/completions
installed_config = $(DESTDIR)$(sysconfdir)/weft.conf

.PHONY: install-config install-completion uninstall-config uninstall-completion update-packaging
install-data-local: install-config install-completion
uninstall-local: uninstall-config uninstall-completion

# The file is the operator's: an installation never replaces it, and only a pristine one is removed.
install-config:
	$(MKDIR_P) '$(DESTDIR)$(sysconfdir)'
	test -e '$(installed_config)' || test -L '$(installed_config)' || \
		$(INSTALL_DATA) $(srcdir)/contrib/weft.conf '$(installed_config)'

uninstall-config:
	if cmp -s $(srcdir)/contrib/weft.conf '$(installed_config)'; then rm '$(installed_config)'; fi

install-completion:
	$(MKDIR_P) '$(DESTDIR)$(completionsdir)'
	$(INSTALL_DATA) $(srcdir)/src/tools/completion.sh '$(DESTDIR)$(completionsdir)/weft-info'
	ln -sf weft-info '$(DESTDIR)$(completionsdir)/weft-perf'
	ln -sf weft-info '$(DESTDIR)$(completionsdir)/weft-io-demo'

uninstall-completion:
	for tool in weft-info weft-perf weft-io-demo; do rm -f '$(DESTDIR)$(completionsdir)'/$$tool; done

# After a change to the API or to a setting.
update-packaging: all
	$(srcdir)/contrib/update-packaging.sh . $(srcdir)

# What a package build runs. These compile nothing more, and need neither privileges nor a network.
.PHONY: check-smoke
check-smoke: all
	$(MAKE) $(AM_MAKEFLAGS) check-TESTS check_PROGRAMS= check_LTLIBRARIES= \
		TESTS='tests/setup/linkage.sh tests/examples/outputs.sh tests/tools/perf_usage.sh'
