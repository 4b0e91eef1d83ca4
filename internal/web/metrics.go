package web

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"edged/infer"
	"edged/internal/api"
)

// metrics gives health's figures to Prometheus, so that nothing is counted twice.
func metrics(health func() api.Health) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector(), healthCollector(health))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true})
}

type healthCollector func() api.Health

// Describe says nothing, since a reload changes which metrics there are.
func (healthCollector) Describe(chan<- *prometheus.Desc) {}

func (health healthCollector) Collect(out chan<- prometheus.Metric) {
	emit := func(kind prometheus.ValueType) func(name, help string, value float64, labels prometheus.Labels) {
		return func(name, help string, value float64, labels prometheus.Labels) {
			out <- prometheus.MustNewConstMetric(prometheus.NewDesc("edged_"+name, help, nil, labels), kind, value)
		}
	}
	gauge, counter, h := emit(prometheus.GaugeValue), emit(prometheus.CounterValue), health()
	is := map[bool]float64{true: 1}

	gauge("problems", "Things that are wrong at present; edged status names them.", float64(len(h.Problems)), nil)
	gauge("gpu", "Whether every model runs on the GPU.", is[h.Accelerator == string(infer.GPU)], nil)
	gauge("clock_synced", "Whether a time service keeps the clock.", is[h.ClockSynced], nil)
	gauge("broker_connected", "Whether the broker is connected.", is[h.Broker.Connected], nil)
	counter("broker_connections_total", "Connections to the broker.", float64(h.Broker.Connections), nil)
	counter("messages_dropped_total", "Results, answers and snapshots that were not sent.", float64(h.Broker.Dropped), nil)
	gauge("outbox_backlog_events", "Events that wait for the broker.", float64(h.Outbox.Backlog), nil)
	gauge("outbox_bytes", "The outbox's size on disk.", float64(h.Outbox.Bytes), nil)
	gauge("outbox_on_disk", "Whether events reach the disk.", is[h.Outbox.OnDisk], nil)
	counter("outbox_dropped_events_total", "Events that were given up unsent.", float64(h.Outbox.Dropped), nil)
	for _, c := range h.Cameras {
		camera := prometheus.Labels{"camera": c.Name}
		gauge("camera_online", "Whether the camera sends frames.", is[c.Status == api.Online], camera)
		gauge("camera_paused", "Whether the camera is paused.", is[c.Status == api.Paused], camera)
		counter("camera_failures_total", "Attempts at the camera that ended.", float64(c.Failures), camera)
		counter("frames_dropped_total", "Frames that were due and gave way to newer ones.", float64(c.DroppedFrames), camera)
		for _, z := range c.Zones {
			zone := prometheus.Labels{"camera": c.Name, "zone": z.Name}
			gauge("zone_label", "The steady label, with its confidence.", float64(z.Confidence),
				prometheus.Labels{"camera": c.Name, "zone": z.Name, "label": z.Label})
			gauge("zone_latency_seconds", "From capture to result, the last time.", z.LatencyMS/1000, zone)
			counter("classifications_total", "Classifications.", float64(z.Classifications), zone)
			counter("events_total", "Changes of the steady label.", float64(z.Events), zone)
		}
	}
}
