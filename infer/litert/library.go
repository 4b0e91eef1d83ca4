// Package litert is a thin binding, without cgo, to the C API of one release of LiteRT.
package litert

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// The libraries' file names. Both lie in one folder.
const (
	RuntimeLibrary = "libLiteRt.so"
	GPULibrary     = "libLiteRtWebGpuAccelerator.so"
)

// LiteRT changes its ABI without renaming symbols, so any other version is refused.
const (
	release    = "2.4.1"
	abiVersion = "1.7.0"
)

const installHint = "`make build` or `make install` puts LiteRT " + release + " in place"

type (
	handle uintptr
	status int32
)

var statusNames = map[status]string{
	1: "invalid argument", 2: "out of memory", 3: "runtime failure", 5: "unsupported", 6: "not found", 7: "timed out",
	500: "file error", 501: "invalid model", 502: "library not loaded", 504: "compilation failed",
}

func (s status) Error() string { return fmt.Sprintf("LiteRT status %d (%s)", s, statusNames[s]) }

// environmentOption is LiteRtEnvOption.
type environmentOption struct{ tag, kind, value uint64 }

// tensorType is LiteRtRankedTensorType, which is only passed on.
type tensorType [72 / 4]uint32

// api has one field for each C function, named without the prefix LiteRt.
type api struct {
	GetRuntimeAbiVersion                      func(version **byte) status
	CreateEnvironment                         func(n int32, options *environmentOption, environment *handle) status
	CreateModelFromBuffer                     func(environment handle, data *byte, size int, model *handle) status
	CreateOptions                             func(options *handle) status
	SetOptionsHardwareAccelerators            func(options handle, mask int32) status
	CreateOpaqueOptions                       func(id string, text, destructor uintptr, opaque *handle) status
	AddOpaqueOptions                          func(options, opaque handle) status
	CreateCompiledModel                       func(environment, model, options handle, compiled *handle) status
	CompiledModelIsFullyAccelerated           func(compiled handle, whole *bool) status
	GetModelSignature                         func(model handle, index int, signature *handle) status
	GetNumSignatureOutputs                    func(signature handle, n *int) status
	GetSignatureInputTensorByIndex            func(signature handle, index int, tensor *handle) status
	GetSignatureOutputTensorByIndex           func(signature handle, index int, tensor *handle) status
	GetRankedTensorType                       func(tensor handle, result *tensorType) status
	GetCompiledModelInputBufferRequirements   func(compiled handle, signature, index int, requirements *handle) status
	GetCompiledModelOutputBufferRequirements  func(compiled handle, signature, index int, requirements *handle) status
	CreateManagedTensorBufferFromRequirements func(environment handle, of *tensorType, requirements handle, buffer *handle) status
	GetTensorBufferPackedSize                 func(buffer handle, size *int) status
	LockTensorBuffer                          func(buffer handle, data *unsafe.Pointer, mode int32) status
	UnlockTensorBuffer                        func(buffer handle) status
	RunCompiledModel                          func(compiled handle, signature, nIn int, in *handle, nOut int, out *handle) status
	DestroyTensorBuffer                       func(handle)
	DestroyCompiledModel                      func(handle)
	DestroyOptions                            func(handle)
	DestroyModel                              func(handle)
	DestroyEnvironment                        func(handle)
}

// Library is the loaded runtime. It stays loaded for the life of the process.
type Library struct {
	dir      string
	c        api
	strdup   func(string) uintptr
	free     uintptr
	trimHeap func(keep uintptr) int32
}

// Load opens the runtime in dir.
func Load(dir string) (*Library, error) {
	path := filepath.Join(dir, RuntimeLibrary)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the LiteRT library %s is missing: %s", path, installHint)
	}
	shared, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, fmt.Errorf("the LiteRT library does not load (%w): %s", err, installHint)
	}
	l := &Library{dir: dir}
	for field, function := range reflect.ValueOf(&l.c).Elem().Fields() {
		symbol, err := purego.Dlsym(shared, "LiteRt"+field.Name)
		if err != nil {
			return nil, fmt.Errorf("%s is not LiteRT %s (it lacks LiteRt%s): %s", path, release, field.Name, installHint)
		}
		purego.RegisterFunc(function.Addr().Interface(), symbol)
	}
	var version *byte
	if l.c.GetRuntimeAbiVersion(&version) != 0 || unix.BytePtrToString(version) != abiVersion {
		return nil, fmt.Errorf("%s has ABI %q, and edged needs %s: %s", path, unix.BytePtrToString(version), abiVersion, installHint)
	}
	l.keepHeapFlat()
	purego.RegisterLibFunc(&l.strdup, purego.RTLD_DEFAULT, "strdup")
	l.free, err = purego.Dlsym(purego.RTLD_DEFAULT, "free")
	return l, err
}

// keepHeapFlat has a closed model's memory go back to the kernel. Left alone, the GNU C library stops mapping
// large blocks at the first such free, and keeps what is freed in an arena for each thread.
func (l *Library) keepHeapFlat() {
	const mmapThreshold = -3
	var mallopt func(parameter, value int32) int32
	purego.RegisterLibFunc(&mallopt, purego.RTLD_DEFAULT, "mallopt")
	mallopt(mmapThreshold, 128<<10)
	purego.RegisterLibFunc(&l.trimHeap, purego.RTLD_DEFAULT, "malloc_trim")
}

// Mute discards what C code in this process prints to its stderr stream from now on. LiteRT has no setting
// that silences all of its loggers. Go's own output is not affected.
func Mute() {
	var fopen func(path, mode string) uintptr
	purego.RegisterLibFunc(&fopen, purego.RTLD_DEFAULT, "fopen")
	stderr, err := purego.Dlsym(purego.RTLD_DEFAULT, "stderr")
	if null := fopen(os.DevNull, "we"); null != 0 && err == nil {
		**(**uintptr)(unsafe.Pointer(&stderr)) = null // The GNU C library allows assigning to stderr.
	}
}
