package fs

import (
	"encoding/json"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/gsymfs/gsymfs/symbolizer"
)

// A Counter is a kind of event that .gsymfs/stats counts.
type Counter uint8

// The counters.
const (
	Conversions Counter = iota
	CacheHits
	RemoteHits
	Downloads
	Uploads
	Lookups
	Errors
	Unpacks

	// NumCounters is one more than the last.
	NumCounters
)

var counterNames = [NumCounters]string{
	Conversions: "conversions",
	CacheHits:   "cache_hits",
	RemoteHits:  "remote_hits",
	Downloads:   "downloads",
	Uploads:     "uploads",
	Lookups:     "lookups",
	Errors:      "errors",
	Unpacks:     "unpacks",
}

var counterFor = map[symbolizer.EventKind]Counter{
	symbolizer.EventConversion: Conversions,
	symbolizer.EventCacheHit:   CacheHits,
	symbolizer.EventBucketHit:  RemoteHits,
	symbolizer.EventDownload:   Downloads,
	symbolizer.EventUpload:     Uploads,
	symbolizer.EventFailure:    Errors,
	symbolizer.EventUnpack:     Unpacks,
}

// String returns the counter's name in .gsymfs/stats.
func (c Counter) String() string { return counterNames[c] }

type stats struct {
	counts  [NumCounters]atomic.Int64
	observe func(Counter, time.Duration)
}

func (s *stats) add(c Counter, took time.Duration) {
	s.counts[c].Add(1)
	if s.observe != nil {
		s.observe(c, took)
	}
}

func (s *stats) addLookup(start time.Time) { s.add(Lookups, time.Since(start)) }

// A statsFile is made at each open. Like a file in /proc, it claims to be empty.
type statsFile struct{ *tree }

func (f statsFile) attributes() attributes {
	return attributes{mode: fuse.S_IFREG, time: f.started, unsure: true}
}

func (f statsFile) open(*request) (content, error) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	values := map[string]int64{
		"binaries":   int64(f.symbolizer.Loaded()),
		"nodes":      int64(f.table.len()),
		"heap_bytes": int64(heap[0].Value.Uint64()),
	}
	for c := range NumCounters {
		values[c.String()] = f.stats.counts[c].Load()
	}
	data, err := json.Marshal(values)
	return content{data: append(data, '\n')}, err
}
