# Builds and runs the dispatch peers. Every product goes under OUT.
ifndef OUT
$(error set OUT to a build directory, as in: make OUT=../../build/peers run)
endif

PEER            ?= gcc-libobjc
OBJC_CC         ?= /usr/bin/gcc
OBJCFLAGS       ?= -O2
OBJC_LIBS       ?= -lobjc
FOUNDATION_PEER ?= gnustep-base
FOUNDATION_LIBS ?= -Wl,--no-as-needed -lgnustep-base
CXXFLAGS        ?= -O2

.PHONY: all run run-objc run-virtual run-foundation memory
.NOTPARALLEL:

all: $(OUT)/objc_peer $(OUT)/virtual_peer $(OUT)/foundation_peer
run: all run-objc run-virtual run-foundation

run-objc: $(OUT)/objc_peer
	@$< runtime
run-virtual: $(OUT)/virtual_peer
	@$<
run-foundation: $(OUT)/foundation_peer
	@$< foundation
memory: $(OUT)/objc_peer
	@$< memory

$(OUT)/objc_peer: objc_peer.m | $(OUT)
	$(OBJC_CC) -std=gnu11 -Wall $(OBJCFLAGS) -DPEER='"$(PEER)"' $< -o $@ $(OBJC_LIBS)

$(OUT)/foundation_peer: objc_peer.m | $(OUT)
	$(OBJC_CC) -std=gnu11 -Wall $(OBJCFLAGS) -DPEER='"$(FOUNDATION_PEER)"' $< -o $@ \
	  $(FOUNDATION_LIBS) $(OBJC_LIBS)

$(OUT)/virtual_peer: virtual_peer.cpp | $(OUT)
	$(CXX) -std=c++20 -Wall $(CXXFLAGS) -fno-lto -DCALLEES -c $< -o $(OUT)/callees.o
	$(CXX) -std=c++20 -Wall $(CXXFLAGS) -fno-lto $< $(OUT)/callees.o -o $@

$(OUT):
	mkdir -p $@
