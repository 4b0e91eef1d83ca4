package quantize

import (
	"context"

	"edged/infer"
	"edged/models"
)

const (
	// One photo in holdOutEvery, and no more than about maxHeldOut, is kept for the check.
	holdOutEvery = 10
	maxHeldOut   = 100
	// generatedChecks pictures stand in for them.
	generatedChecks = 8
	// Generated pictures fill calibration up to fewestPictures.
	fewestPictures = 32
)

// sample is some photos, followed by generated pictures.
type sample struct {
	photos               []string
	firstSeed, generated int
	width, height        int
}

func (s sample) len() int { return len(s.photos) + s.generated }

// trust is how far the sample stands for what the model will see, from 0 to 1.
func (s sample) trust() float64 { return float64(len(s.photos)) / float64(s.len()) }

// split takes photos for the check from all over the list, which is often sorted by class.
func (j Job) split(g *models.Graph) (calibration, heldOut sample) {
	calibration = sample{width: g.Width(), height: g.Height()}
	heldOut = calibration
	every := max(holdOutEvery, len(j.Photos)/maxHeldOut)
	for i, photo := range j.Photos {
		if i%every == every/2 {
			heldOut.photos = append(heldOut.photos, photo)
		} else {
			calibration.photos = append(calibration.photos, photo)
		}
	}
	calibration.generated = max(0, fewestPictures-len(calibration.photos))
	if heldOut.photos == nil {
		heldOut.firstSeed, heldOut.generated = fewestPictures, generatedChecks
	}
	return calibration, heldOut
}

// each visits the sample's pictures, one in memory at a time.
func (j Job) each(ctx context.Context, stage string, s sample, visit func(picture []byte) error) error {
	done := 0
	step := func(picture []byte, err error) error {
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
		done++
		defer j.progress(stage, done, s.len())
		return visit(picture)
	}
	if s.photos != nil {
		for picture, err := range j.Decode(s.photos) {
			if err := step(picture, err); err != nil {
				return err
			}
		}
	}
	for i := range s.generated {
		if err := step(infer.GeneratedPicture(s.width, s.height, uint64(s.firstSeed+i)), nil); err != nil {
			return err
		}
	}
	return nil
}
