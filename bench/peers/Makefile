# make -f path/to/Makefile OUT=dir [floor bulk grpc capnp ice omniorb nats zeromq iceoryx]
# Writes only under OUT.
ifndef OUT
$(error set OUT to a folder for the build)
endif
SRC := $(patsubst %/,%,$(dir $(abspath $(lastword $(MAKEFILE_LIST)))))
B := $(abspath $(OUT))
PEERS := floor bulk grpc capnp ice omniorb nats zeromq iceoryx

CXXFLAGS ?= -O2 -DNDEBUG -Wall
COMPILE = $(CXX) -std=c++20 $(CXXFLAGS) -pthread -I$(SRC) -isystem $(B)/gen $(FLAGS)

.PHONY: all $(PEERS)
.SECONDARY:
all: $(PEERS)
$(PEERS): %: $(B)/peer-%

$(B)/peer-%: $(B)/%.o
	$(CXX) -pthread $^ $(LIBS) -o $@
$(B)/%.o: $(SRC)/%.cpp $(SRC)/bench.h $(SRC)/payloads.h | $(B)/gen
	$(COMPILE) -c $< -o $@
$(B)/gen/%.o: $(B)/gen/%.cc
	$(COMPILE) -w -c $< -o $@
$(B)/gen:
	mkdir -p $@

$(B)/gen/messages.pb.cc: $(SRC)/messages.proto | $(B)/gen
	protoc -I$(SRC) --cpp_out=$(B)/gen $<
$(B)/gen/messages.grpc.pb.cc: $(SRC)/messages.proto $(B)/gen/messages.pb.cc
	protoc -I$(SRC) --grpc_out=$(B)/gen --plugin=protoc-gen-grpc=$$(command -v grpc_cpp_plugin) $<
$(B)/grpc.o: $(B)/gen/messages.grpc.pb.cc
$(B)/peer-grpc: $(B)/gen/messages.pb.o $(B)/gen/messages.grpc.pb.o
$(B)/peer-grpc: LIBS = $(shell pkg-config --libs grpc++ protobuf)

$(B)/nats.o: $(B)/gen/messages.pb.cc
$(B)/peer-nats: $(B)/gen/messages.pb.o
$(B)/peer-nats: LIBS = -lnats -lprotobuf

$(B)/gen/schema.capnp.cc: $(SRC)/schema.capnp | $(B)/gen
	capnp compile --src-prefix=$(SRC) -oc++:$(B)/gen $<
	mv $(B)/gen/schema.capnp.c++ $@
$(B)/capnp.o: $(B)/gen/schema.capnp.cc
$(B)/peer-capnp: $(B)/gen/schema.capnp.o
$(B)/peer-capnp: CXX = /usr/bin/g++  # Debian's headers need Debian's compiler.
$(B)/peer-capnp: LIBS = $(shell pkg-config --libs capnp-rpc)

$(B)/gen/slice.cc: $(SRC)/slice.ice | $(B)/gen
	slice2cpp --source-ext cc --output-dir $(B)/gen $<
$(B)/ice.o: $(B)/gen/slice.cc
$(B)/peer-ice: $(B)/gen/slice.o
$(B)/peer-ice: FLAGS = -DICE_CPP11_MAPPING
$(B)/peer-ice: LIBS = -lIce++11

$(B)/gen/corbaSK.cc: $(SRC)/corba.idl | $(B)/gen
	omniidl -bcxx -C$(B)/gen $<
$(B)/omniorb.o: $(B)/gen/corbaSK.cc
$(B)/peer-omniorb: $(B)/gen/corbaSK.o
$(B)/peer-omniorb: LIBS = $(shell pkg-config --libs omniORB4)

$(B)/peer-bulk: LIBS = -lssl -lcrypto

$(B)/peer-zeromq: LIBS = -lzmq

$(B)/peer-iceoryx: FLAGS = -isystem $(wildcard /usr/include/iceoryx/v*)
$(B)/peer-iceoryx: LIBS = -liceoryx_posh -liceoryx_hoofs -liceoryx_platform
