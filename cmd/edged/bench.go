package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"text/tabwriter"
	"time"

	"edged/infer"
	"edged/internal/api"
)

type benchCommand struct {
	modelFlag
	Duration time.Duration `default:"2s" help:"How long to run on each accelerator."`
	JSON     bool          `help:"Print a line of JSON for each accelerator."`
}

func (c benchCommand) Run(ctx context.Context) error {
	s, err := newSetup("")
	if err != nil {
		return err
	}
	path := cmp.Or(c.Model, s.Model)
	cpu, err := s.engine.TryCPU(ctx, path, c.Duration)
	if err != nil {
		return err
	}
	rows := []api.Benchmark{benchmark(infer.CPU, fmt.Sprintf("threads: %d", s.Threads), cpu)}
	if s.Accelerator == infer.CPU {
		return c.print(rows)
	}
	switch gpu, _, err := s.engine.TryGPU(ctx, path, c.Duration); {
	case err == nil:
		rows = append(rows, benchmark(infer.GPU, gpu.Adapter, gpu))
	case s.Accelerator == infer.GPU || ctx.Err() != nil:
		return err
	default:
		s.log.Info("leaving the GPU out", "why", err)
	}
	return c.print(rows)
}

func benchmark(accelerator infer.Accelerator, device string, t infer.Trial) api.Benchmark {
	return api.Benchmark{
		Accelerator: string(accelerator), Device: device, MemoryMB: float64(t.Memory>>10) / 1024,
		LoadMS: api.Milliseconds(t.Load), LatencyMS: api.Milliseconds(t.Latency), CPUMS: api.Milliseconds(t.CPU),
	}
}

func (c benchCommand) print(rows []api.Benchmark) error {
	if c.JSON {
		for _, row := range rows {
			if err := json.NewEncoder(os.Stdout).Encode(row); err != nil {
				return err
			}
		}
		return nil
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "accelerator\tload\tlatency\tCPU time\tmemory\tdevice")
	for _, row := range rows {
		fmt.Fprintf(table, "%s\t%.0f ms\t%.2f ms\t%.2f ms\t%.0f MB\t%s\n", row.Accelerator, row.LoadMS, row.LatencyMS, row.CPUMS, row.MemoryMB, row.Device)
	}
	return table.Flush()
}
