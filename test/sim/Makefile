# Builds the simulated GPU for one environment. test/simgpu runs this on first use.
#
#   make ENV=torch OUT=folder    the libraries in OUT/lib, and those of the driver in OUT/driver
#   make lint                    clang-format and clang-tidy over the sources

ENV ?= torch
OUT ?= ../../build/sim/$(ENV)
CFLAGS ?= -O2 -g

# The runtime is of the environment's CUDA version. The driver is always the newest, as on a real
# machine, where one driver serves the runtimes of every older version.
runtime_prefix := $(shell ../setup-env $(ENV))
driver_prefix := $(shell ../setup-env cuda-13)
ifneq ($(words $(runtime_prefix) $(driver_prefix)),2)
$(error the environments $(ENV) and cuda-13 must be set up, in a path without spaces)
endif
runtime_soname := $(notdir $(wildcard $(runtime_prefix)/lib/libcudart.so.*))

driver_sources := $(wildcard driver/*.c) common/machine.c common/ledger.c common/report.c
nvml_sources := $(wildcard nvml/*.c) common/machine.c common/ledger.c common/report.c
runtime_sources := $(wildcard runtime/*.c) common/loader.c common/report.c
blas_sources := $(wildcard blas/*.c) common/loader.c common/report.c
nvml_prefix := $(driver_prefix)
blas_prefix := $(runtime_prefix)

# With __CUDA_API_VERSION_INTERNAL the headers declare every version of a function under its
# exported name, where they would otherwise rename the plain name to the newest.
flags := -std=gnu11 -Wall -Wextra -Werror -Wno-deprecated-declarations -fPIC \
	-fno-semantic-interposition -I. -D_GNU_SOURCE -D__CUDA_API_VERSION_INTERNAL

libraries := $(OUT)/driver/libcuda.so.1 $(OUT)/driver/libnvidia-ml.so.1 $(OUT)/lib/$(runtime_soname)
ifneq ($(wildcard $(runtime_prefix)/include/cublas_api.h),)
libraries += $(OUT)/lib/libsimblas.so $(OUT)/lib/libsimxla.so
endif

.PHONY: all lint
.DELETE_ON_ERROR:

all: $(libraries)
	ln -sf libcuda.so.1 $(OUT)/driver/libcuda.so
	ln -sf libnvidia-ml.so.1 $(OUT)/driver/libnvidia-ml.so
	ln -sf $(runtime_soname) $(OUT)/lib/libcudart.so
	cd $(OUT)/lib && ln -sf ../driver/*.so* .
	ln -sfn $(runtime_prefix)/lib $(OUT)/real-runtime

# $(1) is the library's folder of sources and $(2) its file. -Bsymbolic keeps a library's calls to
# itself, and the pointers that it hands out, away from anything preloaded.
define library
$(1)_objects := $$($(1)_sources:%.c=$(OUT)/objects/$(1)/%.o)

$(OUT)/objects/$(1)/%.o: %.c $(wildcard */*.h) Makefile
	@mkdir -p $$(@D)
	$(CC) $(flags) $(CFLAGS) -isystem $($(1)_prefix)/include -c -o $$@ $$<

$(OUT)/objects/$(1)/rest.c: generate.py $$($(1)_objects)
	$($(1)_prefix)/bin/python -I generate.py $(1) $($(1)_prefix) $$(basename $$@) $$($(1)_objects)

$(2): $(OUT)/objects/$(1)/rest.c
	@mkdir -p $$(@D)
	$(CC) $(flags) -shared -Wl,-Bsymbolic,-z,defs,-z,nodelete,-soname,$$(@F) -o $$@ \
		$$($(1)_objects) $$< $$(<:.c=.ld) $$(filter $(OUT)/lib/%,$$^) -ldl -pthread

lint: lint-$(1)
.PHONY: lint-$(1)
lint-$(1):
	clang-tidy --quiet $($(1)_sources) -- $(flags) -isystem $($(1)_prefix)/include
endef

$(eval $(call library,driver,$(OUT)/driver/libcuda.so.1))
$(eval $(call library,nvml,$(OUT)/driver/libnvidia-ml.so.1))
$(eval $(call library,runtime,$(OUT)/lib/$(runtime_soname)))
$(eval $(call library,blas,$(OUT)/lib/libsimblas.so))
$(OUT)/lib/libsimblas.so: $(OUT)/lib/$(runtime_soname)

# TensorFlow and JAX open each library by its soname, and get the one of that name that is loaded
# already. So libsimxla.so draws in libraries of those names, which lead to the stand-ins.
cuda_major := $(subst libcudart.so.,,$(runtime_soname))
named := $(addprefix $(OUT)/lib/named/,libcublas.so.$(cuda_major) libcublasLt.so.$(cuda_major) \
	libcusolver.so.11)
link_small = $(CC) $(flags) $(CFLAGS) -shared -Wl,--no-as-needed,-soname,$(@F) -o $@ $^

$(named): $(OUT)/lib/libsimblas.so
	@mkdir -p $(@D)
	$(link_small)

$(OUT)/lib/named/libcudnn.so.9: dnn/handle.c
	@mkdir -p $(@D)
	$(link_small)

$(OUT)/lib/libsimxla.so: node/stat.c $(named) $(OUT)/lib/named/libcudnn.so.9
	$(link_small) -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/named',-rpath-link,$(@D)

lint:
	clang-tidy --quiet checks/*.c -- -D_GNU_SOURCE -isystem $(driver_prefix)/include
	clang-tidy --quiet dnn/*.c node/*.c -- $(flags)
	clang-format --dry-run --Werror $(wildcard */*.[ch])
