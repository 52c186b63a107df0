# Stands in for Chipyard's. Each simulator's Makefile sets `prefix`.
SHELL = /bin/bash
TIMEOUT_CYCLES ?= 1000000
sim = $(prefix)-chipyard.harness-$(CONFIG)
out = output/chipyard.harness.TestHarness.$(CONFIG)/$(basename $(notdir $(BINARY)))
ifndef RISCV
$(error RISCV is unset; source env.sh)
endif

$(sim): $(wildcard ../../generators/*/*.scala)
	grep -q 'class $(CONFIG) ' $^
	echo "make $@" >>$(CALLS)
	cp ../../scripts/simulator $@

run-binary run-binary-fast: $(BINARY) $(if $(BREAK_SIM_PREREQ),,$(sim))
run-binary:
	mkdir -p $(dir $(out))
	set -o pipefail; ./$(sim) $(TIMEOUT_CYCLES) 1 $(BINARY) </dev/null 2>$(out).out | tee $(out).log
run-binary-fast:
	mkdir -p $(dir $(out))
	set -o pipefail; ./$(sim) $(TIMEOUT_CYCLES) 0 $(BINARY) </dev/null | tee $(out).log
