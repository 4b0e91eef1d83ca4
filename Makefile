PREFIX ?= /usr/local
WEIGHTS := timm/resnet18.a1_in1k
MODEL := models/resnet18.tflite
RUNTIME := lib/edged/libLiteRt.so
PEERS := ../shared/peers

# Every OpenCV module that the worker links and does not use costs memory and start-up time.
# These flags let the linker drop GoCV's unused wrappers, and their modules with them.
export CGO_CXXFLAGS := -O2 -ffunction-sections -fvisibility=hidden
LINKER := -fuse-ld=lld -Wl,--gc-sections,--as-needed,--no-export-dynamic
WORKER_FLAGS := -ldflags '-w -extldflags "$(LINKER)"'
# The linter's cache names files by their full path, so one that is shared with another checkout reports that one's findings.
export GOLANGCI_LINT_CACHE := $(CURDIR)/build/lint-cache
export PATH := $(CURDIR)/build/tools/bin:$(PATH):/usr/sbin

HEADERS := g++ libopencv-dev libavformat-dev libswscale-dev libgstreamer-plugins-base1.0-dev
NFPM := build/nfpm-v2.48.0/nfpm

.PHONY: build model raced demo test lint bench install uninstall clean test-tools soak endurance check-home-assistant deb test-device test-models

build: $(RUNTIME)
	@scripts/apt-install $(HEADERS) lld pkg-config gstreamer1.0-plugins-base libvulkan1
	CGO_ENABLED=0 go build -ldflags -w -o bin/ ./cmd/edged
	go build $(WORKER_FLAGS) -o bin/ ./cmd/edged-camera

$(RUNTIME): scripts/fetch-runtime
	scripts/fetch-runtime $(@D)

model: $(MODEL)
	@mkdir -p share/edged && ln -sf ../../$(MODEL) share/edged/

$(MODEL): $(filter-out %_test.go,$(wildcard models/*.go quantize/*.go quantize/network/*.go quantize/weights/*.go)) infer/pictures.go | build
	bin/edged quantize $(WEIGHTS) -o $@

# make would expand a $ in SOURCE, which may be part of a password.
unexport SOURCE
demo: export DEMO_SOURCE := $(value SOURCE)
demo: model
	@scripts/demo

test-tools: build/python/installed
	@scripts/test-tools build/tools

# Python's stock interpreter is the reference for what a .tflite file gives.
build/python/installed:
	@scripts/apt-install python3-venv
	python3 -m venv --clear $(@D) && $(@D)/bin/pip install --quiet ai-edge-litert==2.4.1 && touch $@

# Tests run the daemon and the worker from build/race, which have the race detector.
raced: model
	go build -race -o build/race/bin/ ./cmd/edged
	go build -race $(WORKER_FLAGS) -o build/race/bin/ ./cmd/edged-camera
	@ln -sfn ../../lib build/race/lib && ln -sfn ../../share build/race/share

test: raced test-tools $(NFPM)
	RAPID_SEED=1 go test -race -count=1 -p 1 -parallel 4 -timeout 20m ./...

# The full forms of what `make test` runs briefly. SOAK_MINUTES changes the soak's 30, and SEED the faults.
soak: model test-tools
	LONG=1 go test -v -count=1 -timeout 0 -run '^TestSoak$$' ./e2e/endurance

endurance: raced test-tools
	LONG=1 go test -v -count=1 -timeout 30m -parallel 1 -skip '^TestSoak$$' ./e2e/endurance
	LONG=1 go test -v -count=1 -timeout 30m -p 1 -run 'Outage|AStopEnds|Bananas|Visitors|PausedWorker|OverloadedDecoder|StaysFlat' ./e2e ./camera

check-home-assistant: model
	scripts/check-home-assistant build/homeassistant

test-models: model test-tools build/networks/cases.json
	go test -count=1 -timeout 2h -v ./quantize -run TestNetworks -networks $(CURDIR)/build/networks
	go test -count=1 -timeout 2h -v -tags large ./e2e -run TestLarge

build/networks/cases.json: quantize/testdata/large.py quantize/testdata/networks.py
	scripts/reference-networks $(@D)

# It bootstraps its guests as root, and boots them in QEMU.
test-device: model $(NFPM) build/device/amd64/vmlinuz build/device/arm64/vmlinuz build/device/bare/vmlinuz
	@scripts/apt-install dosfstools e2fsprogs fdisk iproute2 mosquitto mosquitto-clients mtools qemu-system-arm qemu-system-x86 socat
	go test -tags device -count=1 -timeout 3h -v ./e2e/device

# Two guests have the largest dependencies already, since installing is slow under emulation. The bare one has none.
build/device/%/vmlinuz: scripts/guest-root
	@scripts/apt-install mmdebstrap arch-test binfmt-support qemu-user-static cpio kmod
	scripts/guest-root $(if $(filter bare,$*),amd64 $(@D),$* $(@D) 'lib(opencv-(imgcodecs|dnn)|avformat)[0-9]+(t64)?|ca-certificates|iso-codes')

# For this system, or for TARGET: an image, or a root file system.
deb: model $(NFPM)
	@scripts/apt-install $(if $(TARGET),clang e2fsprogs fdisk xz-utils)
	go run ./packaging --nfpm=$(NFPM) --target="$(TARGET)" --version='$(VERSION)' --headers='$(HEADERS)' --linker='$(LINKER)'

# As a program, it stays out of go.mod.
$(NFPM):
	GOBIN=$(CURDIR)/$(@D) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(@D:build/nfpm-%=%)

lint: build test-tools
	go vet -tags device,large ./...
	CGO_ENABLED=0 GOARCH=arm64 go build -o /dev/null ./cmd/edged
	go mod tidy -diff
	golangci-lint run

# BENCH picks some, such as BENCH='Streams|Sources'.
BENCH ?= .
bench: model test-tools $(NFPM) build/peer/usb.avi
	@mkdir -p build/bench
	cd bench && go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h

build/peer/usb.avi:
	@scripts/apt-install ffmpeg python3-venv mosquitto mosquitto-clients
	bash $(PEERS)/setup $(@D)

# Under sudo, Go is often not on the PATH: then it installs what has been built.
install: $(if $(shell command -v go),model)
	scripts/install install '$(PREFIX)' '$(DESTDIR)'

uninstall:
	scripts/install remove '$(PREFIX)' '$(DESTDIR)'

clean:
	rm -rf bin build dist lib share $(MODEL)
