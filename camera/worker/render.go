package worker

import (
	"slices"

	"edged/camera/wire"
)

// renderer turns frames into replies.
type renderer struct {
	rotate  orientation
	changes changes
}

// render carries out the plan on a frame, which it closes.
func (r *renderer) render(f frame, plan *wire.Plan) (wire.Reply, error) {
	reply := wire.Reply{Plan: plan.Number, Look: f.look, Taken: wire.InstantOf(f.captured), Photo: f.photo, Codec: f.codec}
	if f.skipped() {
		return reply, nil
	}
	var cuts []cut
	for _, box := range plan.Boxes {
		cuts = append(cuts, cutFor(box, f.photo))
	}
	picture, err := f.decode(r.rotate, cuts, plan.PreviewWidth)
	if err != nil {
		return reply, err
	}
	defer picture.close()
	r.changes.keepOnly(plan.Boxes)
	for i, box := range plan.Boxes {
		box.Always = box.Always || f.look != 0
		if !r.changes.wanted(box, cuts[i].grid(picture)) {
			continue
		}
		crop := wire.Crop{Box: box.ID, RGB: cuts[i].crop(picture)}
		if box.SnapshotSide > 0 {
			if crop.JPEG, err = cuts[i].snapshot(picture); err != nil {
				return reply, err
			}
		}
		reply.Crops = append(reply.Crops, crop)
	}
	if plan.PreviewWidth > 0 {
		reply.Preview, err = preview(picture, plan.PreviewWidth)
	}
	return reply, err
}

// seesChange reports whether a frame's pixels differ in any box from what was delivered. It leaves the frame open.
func (r *renderer) seesChange(f frame, plan *wire.Plan) bool {
	upright := f.pixels.shared().turn(f.turn).turn(r.rotate)
	defer upright.close()
	return slices.ContainsFunc(plan.Boxes, func(box wire.Box) bool {
		return r.changes.boxes[identity(box)].differs(cutFor(box, false).grid(upright))
	})
}
