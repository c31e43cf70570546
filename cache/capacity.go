package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/dustin/go-humanize"
)

const (
	// overhead is the part of the capacity left for badger's logs and compactions.
	overhead = 64 << 20
	// MinCapacity is the smallest capacity that works.
	MinCapacity = overhead + 16<<20
	// DefaultCapacity holds for a Store that is given none, unless its folder was given more.
	DefaultCapacity = 10 << 30

	// capacityName is the file that remembers what a folder was given.
	capacityName = "gsymfs.capacity"
)

// CheckCapacity returns an error if a store cannot work in so little disk.
func CheckCapacity(capacity int64) error {
	if capacity < MinCapacity {
		return fmt.Errorf("a cache size of %s is too small; the least that works is %s",
			humanize.IBytes(uint64(max(capacity, 0))), humanize.IBytes(MinCapacity))
	}
	return nil
}

// settleCapacity returns the capacity for a batch, on a store that holds total
// bytes, and remembers it for the processes that are given none.
func (b *batch) settleCapacity(total int64) (int64, error) {
	path := filepath.Join(b.Place.Dir, capacityName)
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	remembered, _ := strconv.ParseInt(string(text), 10, 64) // 0 if it is absent or damaged

	capacity := b.Place.Capacity
	if capacity == 0 {
		capacity = max(DefaultCapacity, remembered)
		// A store that has outgrown that was given more, by a version that kept no
		// such file. Room to grow keeps it whole until it is given its size again.
		if total+overhead > capacity {
			capacity = 2 * total
		}
	}
	// A smaller size counts only once it has been enforced.
	mayEvict := len(b.Entries) > 0 || b.Prune != nil
	if capacity > remembered || capacity < remembered && mayEvict {
		return capacity, os.WriteFile(path, strconv.AppendInt(nil, capacity, 10), 0o600)
	}
	return capacity, nil
}
