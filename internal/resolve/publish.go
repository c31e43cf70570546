package resolve

import (
	"cmp"
	"context"
	"sync"
	"time"
)

// uploads are the transfers that no answer waits for.
type uploads struct {
	slots, places chan struct{} // bound those that run, and those that wait in memory

	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
	err     error
}

// start runs upload in the background, or returns false once wait was called.
func (u *uploads) start(upload func() error) bool {
	u.places <- struct{}{}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.closed {
		<-u.places
		return false
	}
	u.running.Go(func() {
		u.slots <- struct{}{}
		err := upload()
		<-u.slots
		<-u.places
		u.mu.Lock()
		defer u.mu.Unlock()
		u.err = cmp.Or(u.err, err)
	})
	return true
}

func (u *uploads) wait() error {
	u.mu.Lock()
	u.closed = true
	u.mu.Unlock()
	u.running.Wait()
	return u.err
}

// publish uploads the Binary's conversion. If that was made from whole debug
// data, and without warnings, it points the build ID at it too.
func (l *loader) publish(isWhole bool) {
	if l.Remote == nil {
		return
	}
	c, pointerName := l.b.content, ""
	if isWhole && len(c.module.Warnings()) == 0 {
		pointerName = currentVersion.pointerName(&l.b.Description)
	}
	entry, r := c.module.Entry().Hold(), l.Resolver
	started := r.uploads.start(func() error {
		defer entry.Release()
		ctx, start := context.WithoutCancel(r.ctx), time.Now()
		sent, err := r.Remote.Put(ctx, currentVersion.entryName(c.key), entry.Bytes())
		if sent {
			r.Stats.Uploads.Done(start)
		}
		if err != nil || pointerName == "" {
			return err
		}
		if r.Republish && r.isSound(ctx, pointerName) {
			return nil
		}
		_, err = r.Remote.Put(ctx, pointerName, c.key[:])
		return err
	})
	if !started {
		entry.Release()
	}
}

// isSound reads an object in the bucket. If it is damaged, the next Put then replaces it.
func (r *Resolver) isSound(ctx context.Context, name string) bool {
	data, _ := r.Remote.Get(ctx, name) // its error has been logged
	if data != nil {
		data.Close()
	}
	return data != nil
}
