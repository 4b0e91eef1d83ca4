package publish

import (
	"cmp"
	"fmt"
	"strconv"

	"edged/internal/api"
)

// homeAssistantStatus is where Home Assistant says that it has started.
const homeAssistantStatus = "homeassistant/status"

func (t Topics) discovery() string { return "homeassistant/device/" + t.clientID() + "/config" }

// Camera is what a device announces of a camera.
type Camera struct {
	Name  string
	Zones []Zone
}

// Zone is what a device announces of a zone. Active, if set, is the label that turns a binary sensor on.
type Zone struct{ Name, Title, Active, DeviceClass string }

// discovery is Home Assistant's message for a whole device.
type discovery struct {
	Device struct {
		Identifiers []string `json:"identifiers"`
		Name        string   `json:"name"`
		Model       string   `json:"model"`
	} `json:"device"`
	Origin struct {
		Name string `json:"name"`
	} `json:"origin"`
	Components map[string]component `json:"components"`
}

// component is one entity. With only its platform, it removes the entity.
type component struct {
	Platform         string         `json:"platform"`
	UniqueID         string         `json:"unique_id,omitempty"`
	Name             string         `json:"name,omitempty"`
	DeviceClass      string         `json:"device_class,omitempty"`
	Category         string         `json:"entity_category,omitempty"`
	StateTopic       string         `json:"state_topic,omitempty"`
	Template         string         `json:"value_template,omitempty"`
	CommandTopic     string         `json:"command_topic,omitempty"`
	On               string         `json:"payload_on,omitempty"`
	Off              string         `json:"payload_off,omitempty"`
	Press            string         `json:"payload_press,omitempty"`
	ImageTopic       string         `json:"image_topic,omitempty"`
	Availability     []availability `json:"availability,omitempty"`
	AvailabilityMode string         `json:"availability_mode,omitempty"`
}

type availability struct {
	Topic    string `json:"topic"`
	Template string `json:"value_template,omitempty"`
}

// choose is a template for one text if the payload is the given one, and else another.
// Go's quoting is also Jinja's, so that a label stays text.
func choose(payload, then, otherwise string) string {
	return fmt.Sprintf("{{ '%s' if value == %s else %s }}", then, strconv.Quote(payload), otherwise)
}

// describe lists the device's entities. Camera names have no hyphen, which keeps the keys apart.
func (t Topics) describe(cameras []Camera, snapshots bool) discovery {
	d := discovery{Components: map[string]component{}}
	d.Device.Identifiers, d.Device.Name, d.Device.Model, d.Origin.Name = []string{t.clientID()}, "edged "+t.Device, "edged", "edged"
	add := func(key string, c component, needs ...availability) {
		c.UniqueID, c.AvailabilityMode = t.of(key), "all"
		c.Availability = append([]availability{{Topic: t.of(statusTopic)}}, needs...)
		d.Components[key] = c
	}
	add("problem", component{
		Platform: "binary_sensor", DeviceClass: "problem", Category: "diagnostic",
		StateTopic: t.of(healthTopic), Template: "{{ 'ON' if value_json.problems else 'OFF' }}",
	})
	for _, camera := range cameras {
		status, command := t.of(camera.Name, statusTopic), t.of(camera.Name, commandTopic)
		cameraUp := availability{status, choose(api.Online, api.Online, "'offline'")}
		add("watching-"+camera.Name, component{
			Platform: "switch", Name: camera.Name + " watching", CommandTopic: command, On: api.Resume, Off: api.Pause,
			StateTopic: status, Template: choose(api.Paused, api.Pause, "'resume'"),
		})
		add("look-"+camera.Name, component{Platform: "button", Name: camera.Name + " look", CommandTopic: command, Press: api.Look}, cameraUp)
		for _, zone := range camera.Zones {
			key, name, label := camera.Name+"-"+zone.Name, cmp.Or(zone.Title, camera.Name+" "+zone.Name), t.Label(camera.Name, zone.Name)
			zoneUp := availability{label, choose(api.Unavailable, api.Offline, "'online'")}
			// To Home Assistant, None is unknown.
			add("label-"+key, component{Platform: "sensor", Name: name, StateTopic: label, Template: choose(api.Unknown, "None", "value")}, cameraUp, zoneUp)
			if zone.Active != "" {
				add("active-"+key, component{
					Platform: "binary_sensor", Name: name, DeviceClass: zone.DeviceClass, StateTopic: label,
					Template: choose(zone.Active, "ON", "('None' if value in ('unknown', 'unavailable') else 'OFF')"),
				}, cameraUp, zoneUp)
			}
			if snapshots {
				add("snapshot-"+key, component{Platform: "image", Name: name, ImageTopic: t.of(camera.Name, zone.Name, snapshotTopic)})
			}
		}
	}
	return d
}
