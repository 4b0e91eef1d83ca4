package infer

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"edged/infer/litert"
)

// gpuTimeout is how long the GPU may take for one picture, once it has answered its first.
const gpuTimeout = 10 * time.Second

// gpuAnswer is the child's reply to a picture.
type gpuAnswer struct {
	Outputs [][]float32
	Error   string
}

// ServeGPU is the child's side of a model on the GPU. It reads the model's bytes, and then answers pictures until they end.
func ServeGPU(r io.Reader, w io.Writer, runtimeDir string) error {
	requests, answers := gob.NewDecoder(r), gob.NewEncoder(w)
	var data, rgb []byte
	if err := requests.Decode(&data); err != nil {
		return err
	}
	runner, err := startOnGPU(data, runtimeDir)
	for requests.Decode(&rgb) == nil {
		var answer gpuAnswer
		if err == nil {
			answer.Outputs, err = runner.Run(rgb)
		}
		if err != nil {
			answer.Error = err.Error()
		}
		if err := answers.Encode(answer); err != nil {
			return err
		}
	}
	return nil
}

func startOnGPU(data []byte, runtimeDir string) (*Runner, error) {
	library, err := litert.Load(runtimeDir)
	if err != nil {
		return nil, err
	}
	model, err := Parse("on the GPU", data)
	if err != nil {
		return nil, err
	}
	return model.Start(library, litert.Options{GPU: true})
}

// gpuProcess runs a model in a child, where a driver that crashes or hangs takes nothing else with it.
type gpuProcess struct {
	command  *exec.Cmd
	socket   *os.File
	requests *gob.Encoder
	answers  *gob.Decoder
}

// startGPU runs command, which must call ServeGPU with its standard input and output.
func startGPU(command *exec.Cmd, model *Model) (*gpuProcess, error) {
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	_ = syscall.SetNonblock(ends[0], true) // Gives it deadlines, and cannot fail on a new socket.
	socket, childEnd := os.NewFile(uintptr(ends[0]), "GPU"), os.NewFile(uintptr(ends[1]), "GPU")
	command.Stdin, command.Stdout = childEnd, childEnd
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	err = command.Start()
	childEnd.Close()
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	g := &gpuProcess{command: command, socket: socket, requests: gob.NewEncoder(socket), answers: gob.NewDecoder(socket)}
	// A GPU finishes its set-up in the first run.
	if _, err := g.exchange(trialTimeout, model.data, make([]byte, model.Input.Len())); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func (g *gpuProcess) Run(rgb []byte) ([][]float32, error) { return g.exchange(gpuTimeout, rgb) }

func (g *gpuProcess) exchange(timeout time.Duration, requests ...[]byte) ([][]float32, error) {
	err := g.socket.SetDeadline(time.Now().Add(timeout))
	for i := 0; i < len(requests) && err == nil; i++ {
		err = g.requests.Encode(requests[i])
	}
	var answer gpuAnswer
	if err == nil {
		err = g.answers.Decode(&answer)
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, fmt.Errorf("the GPU gave no answer in %s", timeout)
	case err != nil:
		return nil, errors.New("the GPU's driver crashed")
	case answer.Error != "":
		return nil, fmt.Errorf("the GPU failed (%s)", answer.Error)
	}
	return answer.Outputs, nil
}

// Close does not wait, since a process that hangs in a driver may never end.
func (g *gpuProcess) Close() {
	_ = g.command.Process.Kill()
	g.socket.Close()
	go g.command.Wait() //nolint:errcheck // It was killed.
}
