package cache

import (
	"cmp"
	"os"
	"sync"

	"github.com/gsymfs/gsymfs/internal/mmap"
)

// A batch is full at either limit. One batch is written while the next gathers,
// so a queue holds at most twice as many descriptors, and about twice the memory.
const (
	maxBatchEntries = 64
	maxBatchBytes   = 256 << 20
)

// A writeQueue gathers changes into batches, and writes one batch at a time in
// the background. Opening the database costs more than storing a small entry does.
type writeQueue struct {
	write func(batch) error

	mu      sync.Mutex
	changed sync.Cond // next was taken, or writing ended
	next    batch
	size    int64 // of next's files
	writing bool  // drain is running
	err     error // the first failure
}

func newWriteQueue(write func(batch) error) *writeQueue {
	q := &writeQueue{write: write}
	q.changed.L = &q.mu
	return q
}

// put queues an entry with a duplicate of its descriptor. Flush reports its error too.
func (q *writeQueue) put(key Key, label string, entry *os.File) (err error) {
	q.add(func() {
		err = q.appendEntry(key, label, entry)
		q.err = cmp.Or(q.err, err)
	})
	return err
}

func (q *writeQueue) appendEntry(key Key, label string, entry *os.File) error {
	info, err := entry.Stat()
	if err != nil {
		return err
	}
	f, err := mmap.Dup(entry)
	if err != nil {
		return err
	}
	q.next.Entries = append(q.next.Entries, Entry{Key: key, Label: label, Size: info.Size()})
	q.next.files = append(q.next.files, f)
	q.size += info.Size()
	return nil
}

func (q *writeQueue) putNote(n note) {
	q.add(func() { q.next.Notes = append(q.next.Notes, n) })
}

// touch queues an update of an entry's time of use.
func (q *writeQueue) touch(key Key) {
	q.add(func() { q.next.Touch = append(q.next.Touch, key) })
}

// add waits until the next batch has room, and then runs change with q.mu held.
func (q *writeQueue) add(change func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.next.Entries) >= maxBatchEntries || q.size >= maxBatchBytes {
		q.changed.Wait()
	}
	change()
	if !q.writing {
		q.writing = true
		go q.drain()
	}
}

// drain writes batches until none is left.
func (q *writeQueue) drain() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.next.Entries)+len(q.next.Touch)+len(q.next.Notes) > 0 {
		b := q.next
		q.next, q.size = batch{}, 0
		q.changed.Broadcast()

		q.mu.Unlock()
		err := q.write(b)
		for _, f := range b.files {
			f.Close()
		}
		q.mu.Lock()
		q.err = cmp.Or(q.err, err)
	}
	q.writing = false
	q.changed.Broadcast()
}

// flush waits until the queue is empty, and returns its first failure.
func (q *writeQueue) flush() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.writing {
		q.changed.Wait()
	}
	return q.err
}
