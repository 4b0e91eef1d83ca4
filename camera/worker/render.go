package worker

import "edged/camera/wire"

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
	defer picture.Close()
	r.changes.keepOnly(plan.Boxes)
	for i, box := range plan.Boxes {
		box.Always = box.Always || f.look != 0
		part := cuts[i].part(picture)
		if !r.changes.wanted(box, part) {
			part.Close()
			continue
		}
		pixels := cuts[i].finish(part, sizeOf(picture))
		crop := wire.Crop{Box: box.ID, RGB: pixels.ToBytes()}
		if pixels.Close(); box.SnapshotSide > 0 {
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
