package fs

import (
	"encoding/json"
	"io/fs"
	"path/filepath"
	"runtime/metrics"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// A controlFolder is .gsymfs/.
type controlFolder struct{ *tree }

func (f controlFolder) attributes() attributes { return f.folderAttributes() }

// sourceIDs returns the mirror of the source's own .build-id folder, or nil.
func (f controlFolder) sourceIDs() *mirror {
	path := filepath.Join(f.catalog.Source, buildIDName)
	if info, err := f.catalog.Access.Stat(path); err == nil && info.IsDir() && info.Path == path {
		return &mirror{f.tree, path, time.Unix(0, info.Changed)}
	}
	return nil
}

func (f controlFolder) list(*request) (l listing, err error) {
	if l.add("stats", fuse.S_IFREG); f.sourceIDs() != nil {
		l.add(sourceIDsName, fuse.S_IFDIR)
	}
	return l, nil
}

func (f controlFolder) lookup(_ *request, name string) (node, error) {
	if name == "stats" {
		return statsFile(f), nil
	}
	if ids := f.sourceIDs(); ids != nil && name == sourceIDsName {
		return ids, nil
	}
	return nil, fs.ErrNotExist
}

// A statsFile is made at each open. Like a file in /proc, it claims to be empty.
type statsFile struct{ *tree }

func (f statsFile) attributes() attributes {
	return attributes{mode: fuse.S_IFREG, time: f.started, unsure: true}
}

func (f statsFile) open(*request) (content, error) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	values := map[string]int64{
		"binaries": int64(f.resolver.Modules()), "nodes": int64(f.table.len()), "heap_bytes": int64(heap[0].Value.Uint64()),
	}
	for _, counter := range f.resolver.Stats.All() {
		values[counter.Name] = counter.Count()
	}
	data, err := json.Marshal(values)
	return content{data: append(data, '\n')}, err
}
