package litert

import (
	"fmt"
	"runtime"
	"slices"
	"unsafe"
)

// Options say where and how a model runs.
type Options struct {
	// GPU runs every operation on the GPU delegate, or fails. Without it the delegate is not even loaded.
	GPU     bool
	Threads int
}

const (
	tagLibraryDir, tagAccelerators = 22, 24
	kindInteger, kindString        = 2, 8
	maskCPU, maskGPU               = 1, 2
	lockRead, lockWrite            = 0, 1
)

// Model is a compiled model with one input. Its methods must not be called concurrently.
type Model struct {
	*Library
	// Whole reports that the delegate took every operation.
	Whole bool

	calls           chan func() error
	results         chan error
	release         []func()
	compiled        handle
	inputs, outputs buffers
}

type buffers struct {
	handles []handle
	sizes   []int
}

// Compile prepares a .tflite file to run. data must stay unchanged until Close.
func (l *Library) Compile(data []byte, options Options) (*Model, error) {
	m := &Model{Library: l, calls: make(chan func() error), results: make(chan error)}
	go func() {
		// GPU drivers keep state in the thread that called them.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		for call := range m.calls {
			m.results <- call()
		}
	}()
	if err := m.onThread(func() error { return m.compile(data, options) }); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func (m *Model) onThread(call func() error) error {
	m.calls <- call
	return <-m.results
}

// steps runs C calls in order, up to the first that fails.
func steps(what string, calls ...func() status) error {
	for _, call := range calls {
		if s := call(); s != 0 {
			return fmt.Errorf("%s: %w", what, s)
		}
	}
	return nil
}

// own has Close destroy what a successful call created.
func (m *Model) own(s status, created *handle, destroy func(handle)) status {
	if s == 0 {
		h := *created
		m.release = append(m.release, func() { destroy(h) })
	}
	return s
}

func (m *Model) compile(data []byte, o Options) error {
	c := &m.c
	dir := append([]byte(m.dir), 0)
	pins := new(runtime.Pinner)
	pins.Pin(&dir[0])
	pins.Pin(&data[0])
	m.release = append(m.release, pins.Unpin)

	mask, id, text := maskCPU, "cpu_options", fmt.Sprintf("num_threads = %d\n", o.Threads)
	if o.GPU {
		mask, id, text = maskGPU, "gpu_options", "precision = 2\n" // fp32
	}
	settings := []environmentOption{
		{tagLibraryDir, kindString, uint64(uintptr(unsafe.Pointer(&dir[0])))},
		{tagAccelerators, kindInteger, uint64(mask | maskCPU)},
	}
	var environment, model, options, opaque, signature handle
	var outputs int
	err := steps("compiling the model",
		func() status {
			return m.own(c.CreateEnvironment(int32(len(settings)), &settings[0], &environment), &environment, c.DestroyEnvironment)
		},
		func() status {
			return m.own(c.CreateModelFromBuffer(environment, &data[0], len(data), &model), &model, c.DestroyModel)
		},
		func() status { return m.own(c.CreateOptions(&options), &options, c.DestroyOptions) },
		func() status { return c.SetOptionsHardwareAccelerators(options, int32(mask)) },
		func() status { return c.CreateOpaqueOptions(id, m.strdup(text), m.free, &opaque) },
		func() status { return c.AddOpaqueOptions(options, opaque) },
		func() status {
			return m.own(c.CreateCompiledModel(environment, model, options, &m.compiled), &m.compiled, c.DestroyCompiledModel)
		},
		func() status { return c.CompiledModelIsFullyAccelerated(m.compiled, &m.Whole) },
		func() status { return c.GetModelSignature(model, 0, &signature) },
		func() status { return c.GetNumSignatureOutputs(signature, &outputs) },
	)
	if err != nil {
		return err
	}
	m.inputs, err = m.allocate(environment, signature, 1, c.GetSignatureInputTensorByIndex, c.GetCompiledModelInputBufferRequirements)
	if err != nil {
		return err
	}
	m.outputs, err = m.allocate(environment, signature, outputs, c.GetSignatureOutputTensorByIndex, c.GetCompiledModelOutputBufferRequirements)
	return err
}

func (m *Model) allocate(
	environment, signature handle, count int,
	getTensor func(handle, int, *handle) status, getRequirements func(handle, int, int, *handle) status,
) (buffers, error) {
	b := buffers{handles: make([]handle, count), sizes: make([]int, count)}
	for i := range count {
		var tensor, requirements handle
		var of tensorType
		buffer := &b.handles[i]
		err := steps("allocating the model's buffers",
			func() status { return getTensor(signature, i, &tensor) },
			func() status { return m.c.GetRankedTensorType(tensor, &of) },
			func() status { return getRequirements(m.compiled, 0, i, &requirements) },
			func() status {
				s := m.c.CreateManagedTensorBufferFromRequirements(environment, &of, requirements, buffer)
				return m.own(s, buffer, m.c.DestroyTensorBuffer)
			},
			func() status { return m.c.GetTensorBufferPackedSize(*buffer, &b.sizes[i]) },
		)
		if err != nil {
			return buffers{}, err
		}
	}
	return b, nil
}

// Run has fill write the input, runs the model, and shows each output to read.
// The slices belong to LiteRT, and are valid only during those calls.
func (m *Model) Run(fill func(input []byte), read func(index int, output []byte)) error {
	return m.onThread(func() error {
		in, out := m.inputs.handles, m.outputs.handles
		s := m.locked(m.inputs, 0, lockWrite, fill)
		if s == 0 {
			s = m.c.RunCompiledModel(m.compiled, 0, len(in), &in[0], len(out), &out[0])
		}
		for i := 0; s == 0 && i < len(out); i++ {
			s = m.locked(m.outputs, i, lockRead, func(output []byte) { read(i, output) })
		}
		if s != 0 {
			return fmt.Errorf("running the model: %w", s)
		}
		return nil
	})
}

func (m *Model) locked(b buffers, index int, mode int32, use func([]byte)) status {
	var data unsafe.Pointer
	if s := m.c.LockTensorBuffer(b.handles[index], &data, mode); s != 0 {
		return s
	}
	use(unsafe.Slice((*byte)(data), b.sizes[index]))
	return m.c.UnlockTensorBuffer(b.handles[index])
}

// Close frees the model and its thread.
func (m *Model) Close() {
	_ = m.onThread(func() error {
		for _, release := range slices.Backward(m.release) {
			release()
		}
		m.trimHeap(0)
		return nil
	})
	close(m.calls)
}
