package outbox

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"edged/internal/api"
	"edged/internal/wake"
)

const (
	// A disk that takes longer than diskTimeout counts as failed, and is tried again every checkEvery.
	diskTimeout = 5 * time.Second
	checkEvery  = 10 * time.Second
	stopTimeout = 700 * time.Millisecond
	// maxUnsaved bounds the events in memory, at about 3 MB.
	maxUnsaved = 10_000
)

var errSlow = errors.New("the disk does not answer")

// writer lends the disk to one call at a time.
type writer struct {
	idle chan *disk
	// unusable is set if the folder could not be read, and so must not be written.
	unusable error
}

func newWriter(d *disk, unusable error) writer {
	w := writer{idle: make(chan *disk, 1), unusable: unusable}
	w.idle <- d
	return w
}

// use returns the segments after the call. A call that hangs keeps the disk, and later ones fail at once.
func (w writer) use(ctx context.Context, call func(*disk) error) ([]segment, error) {
	if w.unusable != nil {
		return nil, w.unusable
	}
	select {
	case d := <-w.idle:
		ctx, cancel := context.WithTimeoutCause(ctx, diskTimeout, errSlow)
		defer cancel()
		return detach(ctx, func() ([]segment, error) {
			defer func() { w.idle <- d }()
			err := call(d)
			return slices.Clone(d.segments), err
		})
	default:
		return nil, errSlow
	}
}

// Run stores events until ctx ends, and then the last of them. It writes nothing while nothing happens.
func (o *Outbox) Run(ctx context.Context) {
	writing, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	context.AfterFunc(ctx, func() { time.AfterFunc(stopTimeout, stop) })
	checks := time.NewTicker(checkEvery)
	defer checks.Stop()
	for o.check(writing); ctx.Err() == nil; {
		select {
		case <-o.added:
			o.flush(writing, false)
		case <-checks.C:
			o.check(writing)
		case <-ctx.Done():
		}
	}
	o.flush(writing, true)
	select {
	case d := <-o.writer.idle:
		d.lock.Close()
	default:
	}
}

// check tries a failed disk again, and notices one that has become full or read-only before an event does.
func (o *Outbox) check(ctx context.Context) {
	o.flush(ctx, true)
	_, err := o.writer.use(ctx, (*disk).checkSpace)
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.warning == nil && err != nil && o.failure == nil {
		o.log.Warn(o.describeWarning(err))
	}
	o.warning = err
}

// flush numbers the waiting events and stores them. A disk that has failed is left alone unless retry is set.
func (o *Outbox) flush(ctx context.Context, retry bool) {
	o.mu.Lock()
	fresh := o.waiting
	for i := range fresh {
		fresh[i].Epoch, fresh[i].Seq = o.epoch, o.last+1+uint64(i)
	}
	o.waiting = nil
	unsaved, epoch, p, err := o.unsaved, o.epoch, o.progress, o.failure
	o.mu.Unlock()

	var segments []segment
	if err == nil || retry {
		segments, err = o.writer.use(ctx, func(d *disk) error { return d.store(slices.Concat(unsaved, fresh), epoch, p) })
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	defer wake.Up(o.numbered)
	o.last += uint64(len(fresh))
	if o.setFailure(err); err == nil {
		o.segments, o.unsaved = segments, nil
	} else {
		o.keepInMemory(fresh)
	}
}

// keepInMemory begins a new epoch, because a restart will not know of these numbers, and may give them out again.
func (o *Outbox) keepInMemory(events []api.Event) {
	if len(o.unsaved) == 0 && len(events) > 0 {
		o.epoch = newEpoch()
	}
	for _, event := range events {
		event.Epoch = o.epoch
		o.unsaved = append(o.unsaved, event)
	}
	o.unsaved = o.unsaved[max(0, len(o.unsaved)-maxUnsaved):]
}

func (o *Outbox) setFailure(err error) {
	if withPath, ok := errors.AsType[*fs.PathError](err); ok && o.writer.unusable == nil {
		err = withPath.Err
	}
	if errors.Is(err, syscall.ENOSPC) {
		err = errFull
	}
	before := o.failure
	switch o.failure = err; {
	case before == nil && err != nil:
		o.log.Error(o.describeFailure())
	case before != nil && err == nil:
		o.log.Info("events are kept on disk again")
	}
}

var errFull = errors.New("the disk is full (no space left on device)")

// checkSpace reads, and so does not wear the card.
func (d *disk) checkSpace() error {
	var disk unix.Statfs_t
	switch err := unix.Statfs(d.dir, &disk); {
	case err != nil:
		return err
	case disk.Flags&unix.ST_RDONLY != 0:
		return syscall.EROFS
	case disk.Blocks > 0 && disk.Bavail == 0:
		return errFull
	}
	return nil
}
