// Package bench times edged as users call it, beside the Python baseline. See docs/performance.md.
package bench

import (
	"cmp"
	_ "embed"
	"fmt"
	"log"
	"math"
	"os"
	"slices"
	"testing"
	"text/template"
)

// target compares one of edged's figures with a reference, from the same run. For all, less is better.
type target struct {
	Name, Unit      string
	Ours, Reference float64
	// Limit is the highest ratio that meets it.
	Limit float64
}

func (t target) Ratio() float64 { return t.Ours / t.Reference }
func (t target) Met() bool      { return t.Ratio() <= t.Limit }

var targets []target

//go:embed chart.svg.tmpl
var chart string

// TestMain reports the targets that were measured, and fails if one is missed.
func TestMain(m *testing.M) {
	status := m.Run()
	if targets == nil {
		os.Exit(status)
	}
	fmt.Println("\n| Work | edged | Reference | Ratio | Target | |\n|---|---|---|---|---|---|")
	for _, t := range targets {
		verdict := "met"
		if !t.Met() {
			verdict, status = "**missed**", 1
		}
		fmt.Printf("| %s | %.3g %s | %.3g %[3]s | %.2[5]f | %.2f | %s |\n", t.Name, t.Ours, t.Unit, t.Reference, t.Ratio(), t.Limit, verdict)
	}
	if err := drawChart("../build/bench/performance.svg"); err != nil {
		log.Fatal(err)
	}
	os.Exit(status)
}

func drawChart(path string) error {
	const perRatio, perRow = 160, 26
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	err = template.Must(template.New("").Funcs(template.FuncMap{
		"x": func(ratio float64) float64 { return math.Round(ratio * perRatio) },
		"y": func(row int) int { return (row + 2) * perRow },
	}).Parse(chart)).Execute(file, targets)
	return cmp.Or(err, file.Close())
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// report gives a benchmark its figures, by unit, in place of the time that it took.
func report(b *testing.B, figures map[string]float64) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	for unit, figure := range figures {
		b.ReportMetric(figure, unit)
	}
}
