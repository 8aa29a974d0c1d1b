EXTENSION = helios_mv
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(EXTENSION).control)
PG_CONFIG ?= pg_config

# Each server gets a directory of its own, so that one checkout can build for several.
BUILD := build/server-$(firstword $(shell $(PG_CONFIG) --version --includedir-server --configure | cksum))

SOURCES := $(sort $(wildcard src/*.cpp src/*/*.cpp))
OBJECTS := $(SOURCES:%.cpp=$(BUILD)/%.o)
LIBRARY = $(BUILD)/$(EXTENSION)$(DLSUFFIX)
PRECOMPILED := $(BUILD)/precompiled.hpp
# These never call the server, and must not be given its headers.
PURE_SOURCES := src/schedule/cron.cpp

DATA = $(wildcard src/sql/upgrades/*.sql)
DATA_built = build/$(EXTENSION)--$(EXTVERSION).sql
REGRESS := $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=$(EXTENSION) --encoding=UTF8 --no-locale
EXTRA_CLEAN = $(BUILD) build/unit

# The tests make warnings errors. For users, a newer compiler's warning is no reason to fail.
WERROR ?=
PG_CPPFLAGS = -Iinclude -isystem $(includedir_server) -DFMT_HEADER_ONLY
PG_CXXFLAGS = -std=c++20 -O2 -g -Wall -Wextra $(WERROR) -fPIC -fno-strict-aliasing -fwrapv \
	-fvisibility=hidden -fvisibility-inlines-hidden

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# PGXS's MODULE_big would link in the source tree, with the C compiler. These rules stand in for it.
all: $(LIBRARY)
install: install-library
uninstall: uninstall-library

.PHONY: install-library uninstall-library
install-library: $(LIBRARY)
	$(MKDIR_P) '$(DESTDIR)$(pkglibdir)'
	$(INSTALL_SHLIB) $< '$(DESTDIR)$(pkglibdir)/'

uninstall-library:
	rm -f '$(DESTDIR)$(pkglibdir)/$(notdir $(LIBRARY))'

# The archive for PGXN, of what is committed.
.PHONY: dist deb
dist:
	@test "$$(git show HEAD:META.json | grep -c '"version": "$(EXTVERSION)"')" -ge 2 && \
		git grep -q '^## $(EXTVERSION)\b' HEAD -- CHANGELOG.md || \
		{ echo 'The committed META.json and CHANGELOG.md must name version $(EXTVERSION).' >&2; exit 1; }
	@$(MKDIR_P) build
	git archive --prefix=$(EXTENSION)-$(EXTVERSION)/ --output=build/$(EXTENSION)-$(EXTVERSION).zip HEAD

deb:
	PG_CONFIG='$(PG_CONFIG)' scripts/deb

# Directories are prerequisites here and below, so that removing a file also rebuilds.
$(LIBRARY): $(OBJECTS) $(sort $(dir $(SOURCES)))
	$(CXX) $(CXXFLAGS) -shared -o $@ $(OBJECTS) $(LDFLAGS) $(LDFLAGS_SL)

$(DATA_built): $(sort $(wildcard src/sql/*.sql)) src/sql/
	@$(MKDIR_P) $(@D)
	cat $(filter %.sql,$^) > $@

$(BUILD)/%.o: %.cpp $(PRECOMPILED).gch
	@$(MKDIR_P) $(@D)
	$(CXX) $(CXXFLAGS) $(if $(filter $<,$(PURE_SOURCES)),,-include $(PRECOMPILED)) $(CPPFLAGS) -MMD -MP -c -o $@ $<

# GCC takes the compiled form that lies beside this forwarding header.
$(PRECOMPILED).gch: Makefile
	@$(MKDIR_P) $(@D)
	echo '#include "include/helios/pg/postgres.hpp"' > $(PRECOMPILED)
	$(CXX) $(CXXFLAGS) $(CPPFLAGS) -MMD -MP -x c++-header -o $@ -c $(PRECOMPILED)

# test/unit/X_test.cpp tests src/*/X.cpp, a module that never calls the server.
.SECONDEXPANSION:
build/unit/%_test: test/unit/%_test.cpp $$(wildcard src/*/$$*.cpp include/helios/*/*.hpp)
	@$(MKDIR_P) $(@D)
	$(CXX) $(CXXFLAGS) -O1 -Iinclude -DFMT_HEADER_ONLY -o $@ $(filter %.cpp,$^) -lgtest_main -lgtest -pthread

-include $(OBJECTS:.o=.d) $(PRECOMPILED).d
