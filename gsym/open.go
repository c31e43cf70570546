package gsym

import (
	"fmt"
	"os"

	"github.com/gsymfs/gsymfs/internal/mmap"
)

// A File is a Reader over a mapped file.
type File struct {
	*Reader
	region *mmap.Region
}

// Open maps the GSYM file at path. While it is open the file may be replaced by
// renaming, but not rewritten in place: touching a page that was cut off faults.
func Open(path string) (*File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	region, err := mmap.File(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r, err := NewReader(region.Bytes())
	if err != nil {
		region.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &File{Reader: r, region: region}, nil
}

// Close unmaps the file, which ends the life of its Reader and of every view.
func (f *File) Close() error {
	f.region.Close()
	return nil
}
