package source

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// publish uploads an entry in the background. If it was made from whole debug
// data, and without warnings, the build ID is pointed at it too.
func (a *attempt) publish(result Result, isWhole bool) {
	if a.Bucket == nil {
		return
	}
	// To mend a damaged entry may publish it too, which an upload must not wait for.
	_ = result.Entry.Value().Load() // the upload meets the same error
	u := upload{
		entry:        result.Entry,
		checkEntry:   a.Republish && result.Origin == Cached, // any other has just been asked for
		checkPointer: a.Republish,
	}
	if isWhole && result.Description.ID != "" && !hasWarnings(result) {
		u.pointerName = currentVersion.pointerName(&result.Description)
	}
	a.publisher.start(context.WithoutCancel(a.ctx), u)
}

// An upload is an entry, and perhaps a pointer to it.
type upload struct {
	entry       *Entry
	pointerName string
	// To check an object is to read it first. Put alone takes a damaged one for present.
	checkEntry, checkPointer bool
}

// A publisher runs the uploads, which no answer waits for.
type publisher struct {
	bucket   Bucket
	uploaded func(start time.Time)

	uploads   errgroup.Group
	transfers *semaphore.Weighted

	mu     sync.RWMutex // held for reading while an upload is added
	closed bool
}

const (
	maxTransfers = 4
	maxUploads   = 64 // including those that wait, each with its entry in memory
)

func newPublisher(config Config) *publisher {
	p := &publisher{
		bucket:    config.Bucket,
		uploaded:  config.Events.Upload,
		transfers: semaphore.NewWeighted(maxTransfers),
	}
	p.uploads.SetLimit(maxUploads)
	return p
}

// start adds an upload, unless wait has been called. The caller has a reference to the entry.
func (p *publisher) start(ctx context.Context, u upload) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.closed || !u.entry.Acquire() {
		return
	}
	p.uploads.Go(func() error {
		defer u.entry.Release()
		if err := p.transfers.Acquire(ctx, 1); err != nil {
			return err
		}
		defer p.transfers.Release(1)
		return p.upload(ctx, u)
	})
}

// wait returns the first failure, once all uploads have ended.
func (p *publisher) wait() error {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	return p.uploads.Wait()
}

func (p *publisher) upload(ctx context.Context, u upload) error {
	start := time.Now()
	key := u.entry.Key()
	data, err := u.entry.Value().Bytes()
	if err != nil {
		return err
	}
	sent, err := p.put(ctx, currentVersion.entryName(key), data, u.checkEntry)
	if sent {
		p.uploaded(start)
	}
	if err != nil || u.pointerName == "" {
		return err
	}
	_, err = p.put(ctx, u.pointerName, key[:], u.checkPointer)
	return err
}

func (p *publisher) put(ctx context.Context, name string, data []byte, check bool) (sent bool, err error) {
	if check {
		// After a read that finds damage, the bucket lets Put replace the object. It logs any error.
		if intact, _ := p.bucket.Get(ctx, name); intact != nil {
			return false, intact.Close()
		}
	}
	return p.bucket.Put(ctx, name, data)
}
