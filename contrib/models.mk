# usage: make -f models.mk MOUNT=DIR [TARGET=spacemit_x60] [OPTIONS='--hw RVV'] [-j]
# Compiles each models/*/*.mlir that has changed into out/TARGET/, through a mounted tree.
TARGET ?= host
MODELS ?= $(wildcard models/*/*.mlir)
OUT ?= out/$(TARGET)
tree = $(or $(MOUNT),$(error set MOUNT to the mounted tree))

.PHONY: all always
.DELETE_ON_ERROR:
all: $(MODELS:models/%.mlir=$(OUT)/%.vmfb)

# merlinfs knows better than make what an output depends on (flags, the compiler), and answers from
# its cache. So it is always asked, and the copy is touched only if it differs.
# The trigger gives back the id of our own job, which makes -j safe.
$(OUT)/%.vmfb: models/%.mlir always
	@exec 3<>"$(tree)/compile/$(TARGET)/in"; \
	echo '$< $(OPTIONS)' >&3 || { cat "$(tree)/error" >&2; exit 1; }; \
	read -r id <&3; job="$(tree)/jobs/$$id"; \
	cat "$$job/wait" >/dev/null 2>&1 || { cat "$$job/status" >&2; exit 1; }; \
	cmp -s "$$job/artifacts/$(@F)" $@ || { install -Dm 644 "$$job/artifacts/$(@F)" $@ && echo $@; }
