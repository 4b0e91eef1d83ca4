package api

import "time"

// Box is left, top, width and height, as fractions of the rotated picture.
type Box [4]float64

// ZoneChange makes or changes a zone. What is absent stays as it is.
type ZoneChange struct {
	Name  *string `json:"name,omitempty"`
	Title *string `json:"title,omitempty"`
	// Active, if empty, removes the binary sensor.
	Active *string `json:"active,omitempty"`
	Box    *Box    `json:"box,omitempty"`
}

// Named is the body of a request that gives something a name.
type Named struct {
	Name string `json:"name"`
}

// Relabel is the body of a request that moves an example to another class.
type Relabel struct {
	Class string `json:"class"`
}

// Lesson is what a zone can be taught from.
type Lesson struct {
	Classes []Class `json:"classes"`
	// Tray has the pictures that the zone was least sure of, the least sure first.
	Tray []Doubt `json:"tray"`
	// CanUndo says whether there is a model to go back to.
	CanUndo bool `json:"can_undo"`
}

// Class has the file names of its examples, oldest first.
type Class struct {
	Name     string   `json:"name"`
	Examples []string `json:"examples"`
}

// Doubt is a classification that was unsure. Picture is an id under /api/pictures.
type Doubt struct {
	Picture    string    `json:"picture"`
	Label      string    `json:"label"`
	Confidence float32   `json:"confidence"`
	Time       time.Time `json:"time"`
}

// Moment is an event, with the id of its picture while that is in memory.
type Moment struct {
	Event
	Picture string `json:"picture,omitempty"`
}

// ModelInUse names a zone's model after a swap.
type ModelInUse struct {
	Model string `json:"model"`
}

// Done is the answer to a request that has nothing to tell.
type Done struct{}
