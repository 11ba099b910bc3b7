VERSION = 0.5.0
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
export ENGINE VERSION

# Lua's module has another name on each system. Lazy, so that `make demo` can install it first.
lua_module = $(firstword $(foreach m,lua5.4 lua-5.4 lua54 lua,\
	$(shell $(PKG_CONFIG) --exists '$(m) >= 5.4' '$(m) < 5.5' && echo $(m))) lua5.4)
modules = $(lua_module) libcurl libcjson libarchive libedit nettle
cflags_of = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(1)))
# Asked once, and kept under another name: Apple's make 3.81 cannot safely set a variable that it
# is expanding.
found_cflags :=
module_cflags = $(if $(found_cflags),,$(eval found_cflags := $$(call cflags_of,$$(modules))))$(found_cflags)
# On Linux, libcurl and libarchive are loaded at their first use: see src/base/lazy.c.
libs = $(if $(filter Darwin,$(shell uname -s)),$(shell $(PKG_CONFIG) --libs $(modules)) -liconv,\
	$(shell $(PKG_CONFIG) --libs $(filter-out libcurl libarchive,$(modules))) -ldl)

own_flags = -std=c11 -D_GNU_SOURCE -D_DARWIN_C_SOURCE -DDBOX_VERSION=\"$(VERSION)\" -Isrc \
	-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes
flags = $(own_flags) $(module_cflags) $(CPPFLAGS)
sanitize = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

inside_sources = $(wildcard src/inside/*.c src/wire/*.c)
sources = $(filter-out src/inside/% src/shim/%,$(wildcard src/*.c src/*/*.c))
library = $(filter-out src/main.c,$(sources))
unit_tests = $(wildcard tests/unit/*.c)

# dbox-inside is a static Linux program for the engine's processor, which is most often this
# machine's. `make inside` builds it for both. It takes no CFLAGS: those are for the host.
machine := $(subst arm64,aarch64,$(shell uname -m))
inside_for = build/inside/dbox-inside-$(1) build/inside/git-$(1).so
own_inside = $(call inside_for,$(machine))
native_cc = $(if $(filter Linux-$(1),$(shell uname -s)-$(machine)),$(CC))
found = $(shell command -v $(1))
inside_cc = $(or $(call native_cc,$(1)),$(call found,$(1)-linux-gnu-gcc),\
	$(if $(call found,zig),zig cc -target $(1)-linux-musl),\
	$(error building dbox-inside for $(1) Linux needs zig, or $(1)-linux-gnu-gcc))

build/dbox: $(sources:%.c=build/release/%.o) | $(own_inside)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(libs)

inside: $(call inside_for,x86_64) $(call inside_for,aarch64)

build/inside/dbox-inside-%: $(inside_sources) $(wildcard src/inside/*.h src/wire/*.h) Makefile
	@mkdir -p $(@D)
	$(call inside_cc,$*) $(own_flags) -O2 -static -s -o $@ $(inside_sources)

build/inside/git-%.so: src/shim/git.c Makefile
	@mkdir -p $(@D) build/shim
	$(call inside_cc,$*) $(own_flags) -O2 -fPIC -U_FORTIFY_SOURCE -fno-stack-protector \
		-c -o build/shim/$*.o $<
	$(call inside_cc,$*) -shared -nostdlib -s -o $@ build/shim/$*.o

build/sanitized/dbox: $(sources:%.c=build/sanitized/%.o) | $(own_inside)
	$(CC) $(sanitize) -o $@ $^ $(libs)

build/sanitized/unit: $(unit_tests:%.c=build/sanitized/%.o) $(library:%.c=build/sanitized/%.o)
	$(CC) $(sanitize) -o $@ $^ $(libs) $(shell $(PKG_CONFIG) --libs cmocka)

build/sanitized/host-run: build/sanitized/tests/fast/host-run.o $(library:%.c=build/sanitized/%.o)
	$(CC) $(sanitize) -o $@ $^ $(libs)

# Homebrew's headers are not where the compiler looks by itself.
build/sanitized/tests/%.o build/warnings/tests/%.o: test_cflags = $(call cflags_of,cmocka)

build/release/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(flags) $(CFLAGS) -MMD -MP -c -o $@ $<

build/sanitized/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(flags) $(test_cflags) $(sanitize) -MMD -MP -c -o $@ $<

build/warnings/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(flags) $(test_cflags) -O2 -Werror -MMD -MP -c -o $@ $<

warnings: $(patsubst %.c,build/warnings/%.o,$(wildcard src/*.c src/*/*.c tests/fast/*.c) $(unit_tests))

print-cflags:
	@echo $(flags)

install uninstall:
	@DESTDIR="$(DESTDIR)" PREFIX="$(PREFIX)" scripts/install $@

install: build/dbox

demo test test-fast lint test-agents deb bench soak fuzz check-macos:
	@scripts/$@

clean:
	rm -rf build

.PHONY: inside warnings print-cflags install uninstall clean
.PHONY: demo test test-fast lint test-agents deb bench soak fuzz check-macos

-include $(wildcard build/*/src/*.d build/*/src/*/*.d build/*/tests/*/*.d)
